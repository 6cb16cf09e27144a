# Base stores, pools and run records are named by a hash of all that decides them, and grow chunk by chunk or run
# by run. Snakemake deletes a job's outputs when it starts or fails, so the rules that write them declare a marker
# instead. Beside the marker, {job}.json says exactly what the job reads and writes.

import sys

from augworth.jobs.workflow import Invocation

call = Invocation(workflow, config)

RESULTS = call.results
JOBS = f"{RESULTS}/jobs/{{study}}"
LOGS = f"{RESULTS}/logs/{{study}}"
STUDY = f"{RESULTS}/studies/{{study}}"

PYTHON = sys.executable
RUN_JOB = "{params.python:q} -m augworth job {output:q} --log {log:q} --threads {threads} --minutes {resources.runtime}"
AFTER_FAILURE = (
    "augworth: finished work is kept, and the same command goes on from it. A job that died without a message "
    "most likely ran out of memory: lower memory_gb or train.batch_size, or use fewer --cores."
)


def same_environment(wildcards):
    """No environment of a rule's own: this file imports augworth, so jobs run in the Python that runs Snakemake."""
    return None
