# From raw data to tables, figures and the report. Each file of workflow/rules/ is one stage.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


# A Snakefile that includes this one may have an `all` of its own.
if not workflow.is_rule("all"):

    rule all:
        """The report on the studies that `run` selects."""
        input:
            f"{RESULTS}/report.html",


rule paper:
    """Every study, after downloading what can be downloaded."""
    input:
        call.tables("paper"),


rule pools:
    """The pools of the studies that `run` selects. Nothing is trained."""
    input:
        call.pools,


for study in call.studies:

    rule:
        name:
            study
        input:
            call.tables(study),


include: "workflow/rules/prepare.smk"
include: "workflow/rules/pool.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/aggregate.smk"


onerror:
    print(AFTER_FAILURE, file=sys.stderr)
