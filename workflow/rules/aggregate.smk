# Before its first job, a call writes results/studies/<study>/study.json, which lists the study's runs, and removes
# the tables that this outdates. Until there are new ones, the report says that the study is unfinished.


checkpoint collect_runs:
    """Wait for a round of a study's runs. Under `seeds: auto`, their records decide whether another follows."""
    input:
        trial=call.after("collect_runs", "try_batch"),
        held_out=call.after("collect_runs", "find_copies"),
        runs=call.after("collect_runs", "train_baseline", "train_lrr", "train_mrr"),
    output:
        touch(f"{JOBS}/collect_runs/{{job}}.done"),
    priority: call.priority("collect_runs")
    params:
        summary=call.job("collect_runs", "summary"),
    message:
        "{params.summary}"


rule aggregate:
    """A study's tables and figures, from the run records and held-out files that its description lists."""
    input:
        description=lambda wildcards: call.description(wildcards.study, checkpoints.collect_runs),
    output:
        runs=report(f"{STUDY}/runs.csv", category="{study}"),
        summary=report(f"{STUDY}/summary.csv", category="{study}"),
        markdown=f"{STUDY}/summary.md",
        latex=f"{STUDY}/summary.tex",
        figures=report(directory(f"{STUDY}/figures"), patterns=["{figure}.png"], category="{study}"),
    log:
        f"{LOGS}/aggregate.log",
    priority: call.tables_priority
    conda:
        same_environment
    resources:
        mem_mb=call.tables_mb,
    params:
        python=PYTHON,
    message:
        "{wildcards.study}: tables and figures"
    shell:
        "{params.python:q} -m augworth tables {input.description:q} --log {log:q}"


rule further_table:
    """A table that only some studies have. `aggregate` writes these too; this rule lets another depend on one."""
    input:
        summary=f"{STUDY}/summary.csv",
    output:
        table=f"{STUDY}/{{table,classes|randomness|how_many|sweeps|separation|learning_curve|real_samples|published}}.csv",
    log:
        f"{LOGS}/{{table}}.log",
    conda:
        same_environment
    params:
        python=PYTHON,
    shell:
        "{params.python:q} -m augworth table {output.table:q} --log {log:q}"


rule report:
    """One page on all the studies that results/report.json names."""
    input:
        summaries=call.tables("all"),
    output:
        page=f"{RESULTS}/report.html",
    log:
        f"{RESULTS}/logs/report.log",
    conda:
        same_environment
    params:
        python=PYTHON,
    message:
        "write {output.page}"
    shell:
        "{params.python:q} -m augworth page {output.page:q} --log {log:q}"


localrules:
    collect_runs,
    aggregate,
    further_table,
    report,
