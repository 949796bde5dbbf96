import json

import explorer
from explorer.analyses.evaluate.results import in_order
from tests.analyses.test_evaluate import TEXTS


async def test_the_worst_row_opens_and_keys_step_through_the_others(opened, folder_of, tmp_path):
    (file := tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    model = explorer.load(folder_of("gpt2"))
    result, ablated = model.evaluate(file), model.evaluate(file, ablate="0.0").summary.loss
    worst, loss = in_order(result.rows, "worst"), f"loss {result.summary.loss:.4f}"
    async with opened(folder_of("gpt2"), (140, 30)) as user:
        await user.press("9")
        await user.sees("Press f to open one")
        await user.press("f", *str(file), "enter")
        await user.sees(loss, "worst first", "rows by loss", "1 of 24")
        await user.press("down", "enter")
        await user.sees("next token after", f"row {worst[1].row} · 2 of 24")
        assert user.state.prompt.text == worst[1].text
        await user.press("3", ")")
        await user.sees("3 of 24, worst first")
        assert (user.state.view, user.state.prompt.text) == ("attention", worst[2].text)
        await user.press("9", "X")
        await user.sees(f"loss {ablated:.4f}", f"with every head on: {loss}")
        await user.press("/", *"MARY", "enter")
        await user.sees(f"{sum('Mary' in text for text in TEXTS)} with “MARY”")
        await user.press("e", *str(saved := tmp_path / "out.json"), "enter")
        await user.sees("Saved")
    exported = json.loads(saved.read_text())
    assert len(exported["rows"]) == 24 and "--ablate 0.0" in exported["provenance"]["command"]


async def test_a_file_without_an_obvious_column_lists_them(opened, folder_of, tmp_path):
    (file := tmp_path / "a.csv").write_text("id,body\n1,John went\n")
    async with opened(folder_of("gpt2"), (80, 24), view="data", options={"data": str(file)}) as user:
        await user.sees("Its columns are 'id', 'body'", "9 Data")
        await user.press("f", "down", *"body", "enter")
        await user.sees("John went", "perplexity")
