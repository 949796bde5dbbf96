"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from explorer.cli import completing
from explorer.records import inputs, sites, tasks
from explorer.records.heads import Score

_TEXT, _MODEL, _CURSOR, _OUTPUT = "Text", "Model", "Cursor (counted from zero)", "Output"

Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A name or address on huggingface.co, a folder, or a file in one.",
        show_default=False,
        autocompletion=completing.models,
    ),
]
ModelOrCommand = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A name or address on huggingface.co, a folder, or a file in one.",
        show_default=False,
        autocompletion=completing.models_and_commands,
    ),
]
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

_GENERATION = "Generation (greedy, unless a temperature, top-k or top-p is given)"
MaxNewTokens = Annotated[int, Option(help="The most tokens to write.", rich_help_panel=_GENERATION)]
Temperature = Annotated[float | None, Option(help="Divides the logits.", rich_help_panel=_GENERATION)]
TopK = Annotated[int | None, Option(help="Draw among this many tokens.", rich_help_panel=_GENERATION)]
TopP = Annotated[
    float | None, Option(help="Draw among the likeliest tokens that have this much.", rich_help_panel=_GENERATION)
]
Seed = Annotated[int, Option(help="For the draws.", rich_help_panel=_GENERATION)]
Ablate = Annotated[
    str, Option(metavar="9.9,9.6", help="Switch these heads off.", show_default=False, rich_help_panel=_MODEL)
]
Compare = Annotated[
    str | None, Option(metavar="OTHER", help="A second model, for the Compare view.", rich_help_panel=_MODEL)
]

_CAUSES = "Causes"
Method = Annotated[
    inputs.Method | None,
    Option(
        metavar="NAME",
        help="direct, ablation, patching or saliency. By default the first that works for the model.",
        show_default=False,
        rich_help_panel=_CAUSES,
    ),
]
Metric = Annotated[
    inputs.MetricName | None,
    Option(
        metavar="NAME",
        help="logprob, prob, centred, logit or kl. By default logprob, centred for direct, and logit with --versus.",
        show_default=False,
        rich_help_panel=_CAUSES,
    ),
]
Target = Annotated[
    str | None, Option(metavar="TOKEN", help="A token or a label. By default the top one.", rich_help_panel=_CAUSES)
]
Versus = Annotated[
    str | None, Option(metavar="TOKEN", help="Explain the target's lead over this one.", rich_help_panel=_CAUSES)
]
Baseline = Annotated[
    str | None, Option(metavar="TEXT", help="For patching: a text of as many tokens.", rich_help_panel=_CAUSES)
]
Parts = Annotated[
    inputs.Parts | None,
    Option(metavar="NAME", help="What patching restores: heads or residual. By default both.", rich_help_panel=_CAUSES),
]
Prompts = Annotated[
    Path | None,
    Option(metavar="PATH", help="JSON Lines of text, baseline, target and versus.", rich_help_panel=_CAUSES),
]

Layer = Annotated[int | None, Option(help="The layer. By default the first with attention.", rich_help_panel=_CURSOR)]
Head = Annotated[int | None, Option(help="The head in that layer. By default 0.", rich_help_panel=_CURSOR)]
Position = Annotated[
    int | None, Option(help="The token. By default the first mask, or the last.", rich_help_panel=_CURSOR)
]
Key = Annotated[int | None, Option(help="The token that is looked at.", rich_help_panel=_CURSOR)]
Kind = Annotated[
    sites.Kind | None,
    Option(
        "--kind",
        metavar="KIND",
        help="In an encoder-decoder: encoder (the default), decoder or cross.",
        rich_help_panel=_CURSOR,
    ),
]

Words = Annotated[bool, Option("--words", help="Between whole words, not tokens.", rich_help_panel=_OUTPUT)]
Mean = Annotated[bool, Option("--mean", help="The mean of the layer's heads.", rich_help_panel=_OUTPUT)]
Arithmetic = Annotated[
    bool, Option("--arithmetic", help="Each step from one query to its output.", rich_help_panel=_OUTPUT)
]
Sort = Annotated[
    Score | None,
    Option(metavar="SCORE", help=f"Largest first, by {', '.join(get_args(Score))}.", rich_help_panel=_OUTPUT),
]
Grid = Annotated[bool, Option("--grid", help="A thumbnail of each head, not the table.", rich_help_panel=_OUTPUT)]
Json = Annotated[bool, Option("--json", help="Print one JSON object.", rich_help_panel=_OUTPUT)]
OutputFile = Annotated[
    Path | None,
    Option(
        "--output", metavar="PATH", help="Save as .svg, .json, .csv, .npz or .npy instead.", rich_help_panel=_OUTPUT
    ),
]
Force = Annotated[bool, Option("--force", help="Overwrite that file without asking.", rich_help_panel=_OUTPUT)]
EachLine = Annotated[
    bool,
    Option("--each-line", help="Take each line of --file as a text, and print JSON Lines.", rich_help_panel=_OUTPUT),
]
Top = Annotated[int, Option(min=1, metavar="K", help="How many candidates.", rich_help_panel=_OUTPUT)]
Track = Annotated[
    list[str] | None,
    Option(metavar="TOKEN", help="Also this token's rank and probability. Can be repeated.", rich_help_panel=_OUTPUT),
]
Ending = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="Rank continuations instead. Give it once for each.", rich_help_panel=_OUTPUT),
]
WithEmbedding = Annotated[
    bool, Option("--embedding", help="Also the token's vectors. This loads the weights.", rich_help_panel=_OUTPUT)
]
Stored = Annotated[
    bool, Option("--stored", help="List the tensors in the files, without importing torch.", rich_help_panel=_OUTPUT)
]
Idle = Annotated[float | None, Option(metavar="MINUTES", help="End after this long without a client.")]
