from packfed.api.console import Console
from packfed.errors import InputError
from packfed.runs.events import Caution, Failure, Stage


def test_a_log_gets_a_line_a_stage_and_each_error_once(capsys):
    error = InputError("bad cell", "mend it")
    with Console() as console:
        for number in range(100):
            console(Stage("training", f"pass {number}", number / 100))
        console(Caution("column \x1b[2J is odd"))
        console(Failure(error))
        console(Stage("telling telco"))
        console(Failure(error))
    assert capsys.readouterr() == (
        "",
        "training: pass 0\nwarning: column \\x1b[2J is odd\nerror: bad cell\nhint: mend it\n",
    )
