"""The arguments and options that commands share."""

from functools import partial
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from explorer.cli import completing
from explorer.records import tasks
from explorer.records.options import GENERATION, OUTPUT

_TEXT, _MODEL = "Text", "Model"

_model = partial(
    Argument,
    metavar="MODEL",
    help="A name or address on huggingface.co, a folder, or a file in one.",
    show_default=False,
)
Model = Annotated[str, _model(autocompletion=completing.models)]
ModelOrCommand = Annotated[str, _model(autocompletion=completing.models_and_commands)]
Other = Annotated[
    str,
    Argument(metavar="OTHER", help="The model to compare with.", show_default=False, autocompletion=completing.models),
]
Text = Annotated[str | None, Argument(metavar="TEXT", help="The text to read.", show_default=False)]

File = Annotated[
    Path | None,
    Option(
        "--file", metavar="PATH", help="Read the text from a UTF-8 file; - is standard input.", rich_help_panel=_TEXT
    ),
]
Messages = Annotated[
    Path | None, Option(metavar="PATH", help="Read a conversation from a JSON file.", rich_help_panel=_TEXT)
]
Ids = Annotated[str | None, Option(metavar="464,412", help="Give token ids instead of a text.", rich_help_panel=_TEXT)]
Mask = Annotated[
    str | None, Option(metavar="0,1,1", help="The attention mask of --ids: 0 is padding.", rich_help_panel=_TEXT)
]
Pair = Annotated[str | None, Option(metavar="TEXT", help="The second text of a pair.", rich_help_panel=_TEXT)]
DecoderText = Annotated[
    str | None,
    Option(metavar="TEXT", help="What a decoder reads, in place of its own greedy output.", rich_help_panel=_TEXT),
]
Continuation = Annotated[
    str,
    Option(metavar="464,412", help="Generated ids that follow the text's.", show_default=False, rich_help_panel=_TEXT),
]
Repeated = Annotated[
    bool, Option("--repeated", help="In place of a text, random tokens and the same again.", rich_help_panel=_TEXT)
]
Chat = Annotated[
    bool, Option("--chat", help="Put the text in the chat template, as the user's.", rich_help_panel=_TEXT)
]
Bos = Annotated[bool, Option("--bos", help="Start with the BOS token, unless it is there.", rich_help_panel=_TEXT)]
NoSpecialTokens = Annotated[
    bool, Option("--no-special-tokens", help="Don't let the tokenizer add any.", rich_help_panel=_TEXT)
]
Truncate = Annotated[
    bool, Option("--truncate", help="Keep what fits of a text that is too long.", rich_help_panel=_TEXT)
]

Device = Annotated[
    str,
    Option(
        help="cpu, cuda:1, mps… By default the GPU with the most free memory, if there is one.",
        show_default=False,
        rich_help_panel=_MODEL,
    ),
]
MaxMemory = Annotated[
    str | None,
    Option(
        metavar="0=20GB,cpu=64GB",
        help="The weights' share of each device. The rest stays on disk.",
        rich_help_panel=_MODEL,
    ),
]
Dtype = Annotated[
    str | None,
    Option(help="float32, bfloat16 or float16. By default float32 where there is room for it.", rich_help_panel=_MODEL),
]
Revision = Annotated[str | None, Option(help="A branch, tag or commit on the hub.", rich_help_panel=_MODEL)]

Tokenizer = Annotated[
    str | None, Option(metavar="MODEL", help="Take the tokenizer from this model or folder.", rich_help_panel=_MODEL)
]
Base = Annotated[
    str | None, Option(metavar="MODEL", help="An adapter's base model, if it has moved.", rich_help_panel=_MODEL)
]
RandomWeights = Annotated[
    bool, Option("--random-weights", help="Run the config with seeded random weights.", rich_help_panel=_MODEL)
]
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Let the model's own Python code run.", rich_help_panel=_MODEL)
]
Task = Annotated[
    tasks.Task | None,
    Option("--task", metavar="TASK", help=f"Another head: {', '.join(get_args(tasks.Task))}.", rich_help_panel=_MODEL),
]

Temperature = Annotated[float | None, Option(help="Divides the logits.", rich_help_panel=GENERATION)]
TopK = Annotated[int | None, Option(help="Draw among this many tokens.", rich_help_panel=GENERATION)]
TopP = Annotated[
    float | None, Option(help="Draw among the likeliest tokens that have this much.", rich_help_panel=GENERATION)
]
Seed = Annotated[int, Option(help="For the draws.", rich_help_panel=GENERATION)]
Ablate = Annotated[
    str, Option(metavar="9.9,9.6", help="Switch these heads off.", show_default=False, rich_help_panel=_MODEL)
]
Compare = Annotated[
    str | None, Option(metavar="OTHER", help="A second model, for the Compare view.", rich_help_panel=_MODEL)
]


Json = Annotated[bool, Option("--json", help="Print one JSON object.", rich_help_panel=OUTPUT)]
OutputFile = Annotated[
    Path | None,
    Option("--output", metavar="PATH", help="Save as .svg, .json, .csv, .npz or .npy instead.", rich_help_panel=OUTPUT),
]
Force = Annotated[bool, Option("--force", help="Overwrite that file without asking.", rich_help_panel=OUTPUT)]
EachLine = Annotated[
    bool,
    Option("--each-line", help="Take each line of --file as a text, and print JSON Lines.", rich_help_panel=OUTPUT),
]
Idle = Annotated[float | None, Option(metavar="MINUTES", help="End after this long without a client.")]
