"""An explanation runs rules again and quotes what they read, so it is redacted as their results are."""

from msgspec.structs import replace

from ostiary.engine.redaction import Redaction
from ostiary.lang.program import Clue
from ostiary.model.url_credentials import without_url_credentials
from ostiary.tools.explaining.stories import Cause, PolicyStory
from ostiary.tools.offline.admitter import RepeatableAnswer
from ostiary.tools.offline.answers import changes_of, generated_by


def redacted(story: PolicyStory, answer: RepeatableAnswer) -> PolicyStory:
    made = [*generated_by(answer.results), *(each.after for each in changes_of(answer.results))]
    redaction = Redaction(answer.policy, answer.context.request, answer.context.answers, made)

    def cleaned(cause: Cause) -> Cause:
        return replace(
            cause,
            text=redaction.error(cause.text),
            expression=without_url_credentials(cause.expression),
            clues=tuple(
                Clue(without_url_credentials(clue.text), redaction.error(clue.seen)) for clue in cause.clues
            ),
        )

    return replace(
        story,
        rules=[replace(rule, causes=list(map(cleaned, rule.causes))) for rule in story.rules],
        diffs=["\n".join(map(redaction.message, diff.split("\n"))) for diff in story.diffs],
    )
