"""The values of `--output-format` that are for a pipeline."""

from collections.abc import Sequence

from ostiary.model.errors import OstiaryError
from ostiary.tools.applying.pipelines.github_annotations import GithubAnnotations
from ostiary.tools.applying.pipelines.junit_report import JunitReport
from ostiary.tools.applying.pipelines.mentions import PipelineFormat, PipelineOutput
from ostiary.tools.applying.pipelines.sarif_log import SarifLog

_FORMATS: dict[str, type[PipelineFormat]] = {
    "sarif": SarifLog,
    "junit": JunitReport,
    "github": GithubAnnotations,
}


def pipeline_output(name: str, faults: Sequence[OstiaryError], chart: str | None) -> PipelineOutput:
    return PipelineOutput(_FORMATS[name](), faults, chart)
