"""What reaches the screen, as a terminal emulator has it."""

import base64
import os
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from benchmarks.terminal import Terminal
from explorer.app import hangul
from explorer.app.actions import ACTIONS
from tests.support import tiny
from tests.support.programs import EXPLORER, eventually, refusal, sees
from tests.support.tiny import SENTENCE

TERMINALS = {
    "true": {},
    "256": {"COLORTERM": ""},
    "16": {"COLORTERM": "", "TERM": "xterm"},
    "none": {"NO_COLOR": "1"},
}
XTERM = {
    "black": "000000", "red": "cd0000", "green": "00cd00", "brown": "cdcd00", "blue": "0000ee", "magenta": "cd00cd",
    "cyan": "00cdcd", "white": "e5e5e5", "brightblack": "7f7f7f", "brightred": "ff0000", "brightgreen": "00ff00",
    "brightbrown": "ffff00", "brightblue": "5c5cff", "brightmagenta": "ff00ff", "brightcyan": "00ffff",
    "brightwhite": "ffffff",
}  # fmt: skip
# How much each of red, green and blue adds to brightness: usually, without L cones, and without M cones.
EYES = [(0.2126, 0.7152, 0.0722), (0.10, 0.83, 0.07), (0.28, 0.67, 0.05)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Served, so that each app is ready at once."""
    folder = tiny.save(tmp_path_factory.mktemp("colours"), "gpt2")
    with Terminal([*EXPLORER, "serve", folder]) as server:
        server.wait_for("ready")
        yield folder


@pytest.fixture
def settings_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "transformer-explorer").mkdir()
    return tmp_path / "transformer-explorer" / "settings.toml"


def app(model, *arguments, size=(120, 36), **env):
    return Terminal([*EXPLORER, model, SENTENCE, "--view", "attention", *arguments], size, env=env)


def luminance(colour, eye=EYES[0]):
    parts = np.array(list(bytes.fromhex(XTERM.get(colour, colour)))) / 255
    return float(np.where(parts < 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4) @ eye)


def contrast(cell):
    darker, lighter = sorted(luminance(colour) + 0.05 for colour in (cell.fg, cell.bg))
    return lighter / darker


def cells(terminal):
    screen = terminal.emulated()
    return [[screen.buffer[y][x] for x in range(screen.columns)] for y in range(screen.lines)]


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["dark", "light"])
@pytest.mark.parametrize("depth", TERMINALS)
def test_the_ramp_is_ordered_for_every_eye_and_all_text_can_be_read(model, settings_file, depth, theme):
    settings_file.write_text(f'theme = "{theme}"')
    with app(model, **TERMINALS[depth]) as terminal:
        sees(terminal, "looks", " 0.25 ")
        terminal.settle()
        legend = cells(terminal)[-2]
        ramp, page = legend[5:13] + legend[19:27], legend[0].bg
        if depth in ("16", "none"):
            assert "".join(dict.fromkeys(cell.data for cell in ramp)) == "·░▒▓█"
        else:
            steps = list(dict.fromkeys(cell.bg for cell in ramp))
            assert len(steps) >= {"true": 16, "256": 9}[depth]
            for eye in EYES:
                away = [abs(luminance(step, eye) - luminance(page, eye)) for step in steps]
                assert away[0] > 0 and all(a < b for a, b in pairwise(away))
        for key, shown in (
            ("3", "looks"),
            ("5", "across the layers"),
            ("6", "direct"),
            ("1s", "forward"),
            ("?", "keys"),
        ):
            terminal.send(key)
            sees(terminal, shown, without="running")
            terminal.settle(0.15)
            lines = cells(terminal) if key != "?" else [line[22:98] for line in cells(terminal)]
            letters = [cell for line in lines for cell in line if cell.data.isalnum()]
            if depth == "none":
                assert {(cell.fg, cell.bg) for cell in letters} == {("default", "default")}
            else:
                assert contrast(worst := min(letters, key=contrast)) >= 3, (key, worst)
                assert (luminance(page) > 0.5) == (theme == "light")
        for keys, shown in (("?i", "Enter done"), ("\ro", "open a model"), ("\x1b", "quit"), ("\x10", "Search")):
            terminal.send(keys)
            sees(terminal, shown)
            terminal.settle(0.15)
            grounds = {cell.bg for line in cells(terminal) for cell in line}
            assert ("default" in grounds) == (depth == "none"), f"the terminal's own background shows after {keys!r}"
    too_rich = {"true": rb"(?!)", "256": rb"[34]8;2;", "16": rb"[34]8;[25];", "none": rb"[34]8;[25];"}[depth]
    assert not re.search(too_rich, terminal.output())


def test_resizing_to_any_size_and_back_gives_the_same_picture(model):
    with app(model) as terminal:
        sees(terminal, "looks", " 0.25 ")
        terminal.send("h")
        terminal.settle()
        before = terminal.screen().splitlines()[1:]
        for size in ((1, 1), (20, 5), (79, 23), (250, 70)):
            terminal.resize(*size)
            terminal.send("1245673??")
            terminal.settle(0.15)
        terminal.resize(120, 36)
        assert eventually(lambda: terminal.screen().splitlines()[1:] == before), terminal.screen()


@pytest.mark.parametrize("in_screen", [False, True])
def test_y_copies_through_the_terminal(model, in_screen):
    def copied(keys):
        sent = terminal.send(keys)
        terminal.wait_for("clipboard", sent)
        output = terminal.output(sent)
        assert (b"\x1bP" in output) == in_screen
        output = re.sub(rb"\x1bP|\x1b\\\\", b"", output)
        return base64.b64decode(re.search(rb"\x1b]52;c;(.*?)\x07", output)[1]).decode()

    with app(model, **{"STY": "1.test"} if in_screen else {}) as terminal:
        sees(terminal, "looks", " 0.25 ")
        assert re.search(r"where ·to looks.*\n *\S+ +\d+ 0\.\d{4}", copied("y"))
        assert copied("2y") == str(tiny.tokenizer_for("gpt2")(SENTENCE)["input_ids"])
        assert copied("1jy") == "transformer"


def test_korean_arrives_whole_and_its_letters_are_keys_outside_the_editor(model):
    with app(model) as terminal:
        sees(terminal, "looks")
        terminal.send("ㅜ")
        for byte in "안녕 ㅂ".encode():  # a link can split a character anywhere
            os.write(terminal._master, bytes([byte]))
            terminal.settle(0.01)
        terminal.send("\r")
        sees(terminal, "looks", "6 tokens")
        assert "│안녕ㅂ" in terminal.screen().replace(" ", "")
        terminal.send("호")  # g and h, joined by the input method
        sees(terminal, "all heads")
        terminal.send("ㅂ")
        assert terminal.process.wait(10) == 0


def test_hangul_is_spelled_as_the_two_set_keyboard_types_it():
    assert "".join(map(hangul.keys_for, "안녕하세요괜찮닭ㅃㅢa")) == "dkssudgktpdyrhoscksgekfrQml"


def test_keys_can_be_set(model, settings_file):
    settings_file.write_text('resume = false\n[keys]\nquit = "Q"\n"Previous token" = ["q", "Ctrl+B"]\nhelp = "g"\n')
    with app(model) as terminal:
        sees(terminal, "looks", "token 13", "Q quit", "g help", without="g grid")
        terminal.send("q\x02h")
        sees(terminal, "token 11")
        terminal.send("Q")
        assert terminal.process.wait(10) == 0
    assert not list(Path(os.environ["XDG_STATE_HOME"]).rglob("places"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# mine\ntheme = light", "line 2"),
        ('\n\ntheme = "pink"', "line 3: 'pink' isn't a theme"),
        ('theme = "dark"\ncolour = 1', "line 2: There is no setting 'colour'"),
        ('[keys]\nhelp = [\n"F1",\n]\n# qiut = "x"\nqiut = "x"', "line 6: There is no action 'qiut'. Is it 'Quit'?"),
        ('[keys]\nquit = [\n"control-q"]', "line 2: 'control-q' isn't a key"),
        ('[keys]\nquit = "z"\nhelp = "z"', "line 3: 'z' is also the key for 'Quit'"),
        ('[keys]\nundo = "u"', "line 2: 'Undo' works in the editor"),
        ('[keys]\ntheme = "light"', "line 2: theme belongs above"),
        ("keys.quit = 1", "line 1: Give a key in quotes"),
    ],
)
def test_a_mistake_in_the_settings_names_its_line(model, settings_file, content, message):
    settings_file.write_bytes(b"\xef\xbb\xbf" + content.replace("\n", "\r\n").encode())
    assert message in (refused := refusal("tree", model)) and str(settings_file) in refused


def test_no_two_actions_share_a_title():
    assert len({action.title.lower() for action in ACTIONS}) == len(ACTIONS)
