rule prepare:
    """Decode raw data, once, into a base store. The other rules differ only in the jobs that they take."""
    input:
        call.inputs,
    output:
        marker("prepare"),
    log:
        JOB + ".log",
    priority: call.of_job("priority")
    threads: call.of_job("threads")
    resources:
        **call.resources(),
    params:
        python=sys.executable,
        summary=call.of_job("summary"),
    message:
        "{params.summary}"
    shell:
        COMMAND


# One file of an official release, checked against its published sum.
use rule prepare as download with:
    output:
        marker("download"),


# Compute nodes often have no network.
localrules:
    download,
