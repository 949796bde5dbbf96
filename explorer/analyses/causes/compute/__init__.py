"""Direct effects, ablation, patching and saliency."""

from explorer.analyses.causes.compute.answers import causes
from explorer.analyses.causes.compute.many import ManyPrompts
from explorer.analyses.causes.question import AskCauses
from explorer.analyses.causes.results import Causes
from explorer.records.status import Waiting
from explorer.runtime.jobs import Job
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def find_causes(question: AskCauses, context: Context) -> Job[Causes] | Job[Causes | Waiting]:
    if not question.in_place_of_text:
        return causes(context.run(question), question)
    many = ManyPrompts(question)
    many.check(context.model)
    return many.causes(context.loaded(), context.still_wanted)
