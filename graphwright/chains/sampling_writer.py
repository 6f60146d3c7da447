from graphwright.chains.planning_writer import PlanningWriter

SamplingWriter = PlanningWriter
