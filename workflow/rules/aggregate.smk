# A study's tables and figures, from its run records.
use rule prepare as aggregate with:
    output:
        marker("aggregate"),


# One page for all the studies.
use rule prepare as report with:
    output:
        marker("report"),


localrules:
    aggregate,
    report,


SHOWCASE = []
for study, files in call.showcase().items():
    SHOWCASE += files

    rule:
        name:
            f"showcase_{study}"
        output:
            [report(file, category=study) for file in files],
