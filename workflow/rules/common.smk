import sys

from augworth.jobs.workflow import FOLDER, Invocation

call = Invocation(workflow)

JOB = FOLDER + "/{call}/{kind}/{job}"
COMMAND = "{params.python:q} -m augworth job {output:q} --threads {threads} --minutes {resources.runtime}"
AFTER_FAILURE = (
    "augworth: finished work is kept, and the same command goes on from it. A job that died without a message "
    "most likely ran out of memory: lower memory_gb or train.batch_size, or use fewer --cores."
)


def marker(kind):
    return JOB.replace("{kind}", "{kind," + kind + "}") + ".done"
