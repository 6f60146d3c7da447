"""Which batch each of a workspace's folders belongs to, so that one batch never replaces another's project."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from graphwright.batch.jobs import Batch, BatchJob, Origin, name_ending
from graphwright.batch.rows import LIST_MARKER


@dataclass(frozen=True, slots=True)
class Claim:
    """The job that a name last stood for."""

    name: str
    requirement: str
    fingerprint: str
    origin: Origin  # a file's path is relative to the workspace, so that the two can move together


@dataclass(frozen=True)
class Placement:
    """A batch as it fits into one workspace."""

    batch: Batch  # its jobs have the names that they get there
    conflicts: dict[str, str]  # by name: why the job may not have its folder
    claims: list[Claim]  # to store before anything is run


def place(batch: Batch, claims: Mapping[str, Claim], root: Path, overwrite: bool) -> Placement:
    jobs = _with_earlier_names(batch.jobs, claims)
    origin = batch.origin
    if origin.kind == "file":
        origin = replace(origin, place=os.path.relpath(origin.place, root.resolve()))
    # An input that is gone, and had a job that this one has unchanged, was this batch under another name.
    related = {claim.origin for job in jobs if (claim := claims.get(job.name)) and claim.fingerprint == job.fingerprint}
    own = {origin, Origin("unrecorded", batch.source), *(each for each in related if _is_gone(each, origin, root))}
    conflicts, new_claims = {}, []
    for job in jobs:
        claim = claims.get(job.name)
        if claim and claim.origin not in own:
            if claim.fingerprint == job.fingerprint and batch.questions is None:
                continue  # both ask for the same project; a fingerprint says nothing of a template or its answers
            if (root / job.name).exists() and not overwrite:
                conflicts[job.name] = (
                    f"{job.name}/ holds a project of another batch ({_described(claim.origin, root)}): "
                    "rename this job, use another folder (-w), or replace it with --overwrite"
                )
                continue
        if (wanted := Claim(job.name, job.requirement, job.fingerprint, origin)) != claim:
            new_claims.append(wanted)
    return Placement(replace(batch, jobs=jobs), conflicts, new_claims)


def _with_earlier_names(jobs: list[BatchJob], claims: Mapping[str, Claim]) -> list[BatchJob]:
    """An unnamed row keeps the name that it was first given, however names are made today.

    That holds too for an item of a list that was once read as a plain line, with its bullet.
    """
    derived = [claim for claim in claims.values() if claim.name.endswith(name_ending(claim.requirement))]
    earlier = {name_ending(LIST_MARKER.sub("", claim.requirement)): claim for claim in derived}
    earlier |= {name_ending(claim.requirement): claim for claim in derived}
    taken = {job.name for job in jobs}
    renamed = []
    for job in jobs:
        ending = name_ending(job.requirement)
        claim = earlier.get(ending) if job.name.endswith(ending) and job.name not in claims else None
        if claim and claim.name not in taken:
            taken.add(claim.name)
            job = replace(job, name=claim.name, requirement=claim.requirement)
        renamed.append(job)
    return renamed


def _is_gone(earlier: Origin, current: Origin, root: Path) -> bool:
    is_renamed_sheet = earlier.place == current.place
    return earlier.kind != "file" or is_renamed_sheet or not (root / earlier.place).exists()


def _described(origin: Origin, root: Path) -> str:
    match origin.kind:
        case "file":
            return os.path.normpath(root.resolve() / origin.place) + (f", sheet {origin.sheet}" if origin.sheet else "")
        case "pipe":
            return "read from a pipe"
        case "values":
            return "given in Python"
        case "unrecorded":
            return "run by an earlier version"
