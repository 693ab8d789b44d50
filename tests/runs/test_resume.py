import pytest

from packfed.errors import InputError, JointError
from packfed.runs.folder import Checkpoint, Origin, RunFolder
from packfed.runs.resume import Past, Start, agree, look_back
from simulator import attempt

OLD, NEW, STATE = "a" * 32, "b" * 32, {"passes": 3}


def origin(run_id):
    return Origin(format=1, run_id=run_id, job_hash="job", data_hash="data")


def past(started=None, state=None, finished=None):
    checkpoint = started and Checkpoint(**origin(started).model_dump(), state=state)
    return Past(True, checkpoint, finished and origin(finished))


def meet(bank, telco):
    return attempt(bank=lambda link: agree(link, bank), telco=lambda link: agree(link, telco))


def test_runs_with_no_pass_to_lose_start_afresh_under_a_new_id():
    pairs = [(Past(), Past()), (Past(), past()), (past(OLD), past()), (past(OLD), past(NEW))]
    starts = [meet(*pair).results for pair in pairs]
    assert all(start["bank"] == start["telco"] for start in starts)
    assert len({OLD, NEW, *(start["bank"].run_id for start in starts)}) == 6


def test_a_forced_run_resumes_and_is_not_taken_for_the_one_that_it_replaces():
    starts = meet(past(NEW, STATE, finished=OLD), past(NEW, finished=OLD)).results
    assert starts == {"bank": Start(NEW, STATE), "telco": Start(NEW)}


def test_a_run_that_all_have_saved_is_finished():
    starts = meet(past(OLD, STATE, finished=OLD), past(finished=OLD)).results
    assert starts["bank"] == starts["telco"] == Start(OLD, finished=True)


@pytest.mark.parametrize(
    ("bank", "telco", "cause"),
    [
        (past(OLD, STATE), Past(), "bank was given --resume, and telco was not"),
        (past(OLD, STATE), past(), "do not hold the same run"),
        (past(OLD, STATE), past(NEW, STATE), "do not hold the same run"),
        (past(), past(finished=OLD), "do not hold the same run"),
        (past(NEW, finished=OLD), past(), "do not hold the same run"),
    ],
)
def test_resuming_never_throws_work_away(bank, telco, cause):
    errors = meet(bank, telco).errors
    assert [type(error) for error in errors.values()] == [JointError] * 2
    assert all(cause in error.message for error in errors.values())


def test_another_job_may_follow_a_run_that_took_no_pass(tmp_path):
    folder = RunFolder(tmp_path, "bank")
    with folder.claimed():
        folder.save_checkpoint(origin(OLD), None)
        assert look_back(folder, "other", "data", force=False) == Past(True)
        folder.save_checkpoint(origin(OLD), STATE)
        with pytest.raises(InputError, match="the job has changed"):
            look_back(folder, "other", "data", force=True)


def test_two_runs_cannot_share_a_folder(tmp_path):
    folder = RunFolder(tmp_path, "bank")
    with folder.claimed(), pytest.raises(InputError, match="another packfed"), folder.claimed():
        pass
