CREATE VIRTUAL TABLE fixes USING fts5(time UNINDEXED, symptom, diff UNINDEXED, tests UNINDEXED);
INSERT INTO fixes VALUES (
    '2027-01-02T09:00:00+00:00',
    'test_calc.py::test_add: assert -1 == 5',
    '-    return a - b
+    return a + b
',
    '["test_calc.py::test_add"]'
);
PRAGMA user_version = 1;
