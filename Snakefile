# From raw data to tables, figures and the report. augworth.plan decides which jobs are left.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/prepare.smk"
include: "workflow/rules/pool.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/aggregate.smk"


rule all:
    """The studies that `run` selects."""
    default_target: True
    input:
        SHOWCASE or call.targets,


rule paper:
    """Every study, after downloading what can be downloaded."""
    input:
        call.targets,


for study in call.studies:

    rule:
        name:
            study
        input:
            call.targets,


onstart:
    call.hand_over()


onsuccess:
    call.clean_up()


onerror:
    print(AFTER_FAILURE, file=sys.stderr)
