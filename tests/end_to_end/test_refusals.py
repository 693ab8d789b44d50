"""Mistakes give the documented exit status and a one-line cause, on both sides."""

from end_to_end.harness import succeed
from packfed.net import keygen


def test_a_different_job_is_named_to_both(desk):
    desk.write_job("other.toml", settings="l2 = 2.0")
    for ended in desk.both("train --out run", telco={"job": "other.toml"}):
        assert ended.status == 2
        assert "job.l2 is 1.0 at bank but 2.0 at telco" in ended.error


def test_no_shared_ids_gives_both_the_count_and_hints(desk):
    telco = desk.tables["telco"]
    desk.save("telco.csv", telco.assign(subscriber=telco["subscriber"].str.upper()))
    bank, telco = desk.both("train --out run")
    assert (bank.status, telco.status) == (2, 2)
    assert bank.error == telco.error == "bank and telco have no ids in common (0 matched)"
    assert "are in upper case" in telco.err
    assert "upper case" not in bank.err


def test_too_few_shared_ids_are_refused_before_any_pass(desk):
    for rows, cause in [(6, "too few for the [privacy] limits"), (70, "min_rows_per_column")]:
        desk.save("telco.csv", desk.tables["telco"].sort_index()[:rows])
        for ended in desk.both("train --out run"):
            assert ended.status == 2
            assert cause in ended.error
            assert f"\n{rows} of " in ended.err
    assert "gradient" not in {line["disclosure"] for line in desk.audit("run/bank/audit.jsonl")}


def test_a_bad_file_is_shown_at_once_and_the_peer_is_told_no_cell(desk):
    table = desk.tables["telco"]
    desk.save("telco.csv", table.iloc[[*range(len(table)), 0]])
    bank = desk.party("bank", "train --out run")
    bank.wait_for("listening")
    telco, bank = desk.party("telco", "train --out run").end(), bank.end()
    assert (telco.status, bank.status) == (2, 3)
    assert f'id "{table["subscriber"].iloc[0]}" appears twice' in telco.error
    assert bank.error == "telco stopped: its table has a repeated id"


def test_a_listener_with_a_missing_column_says_so_before_its_peer_comes(desk):
    desk.save("bank.csv", desk.tables["bank"].drop(columns="default"))
    telco = desk.party("telco", "train --out run")
    telco.wait_for("waiting for bank")
    bank, telco = desk.party("bank", "train --out run").end(), telco.end()
    assert (bank.status, telco.status) == (2, 3)
    assert '"default"' in bank.error
    assert telco.error.startswith("bank stopped: ")


def test_a_failed_party_does_not_wait_for_an_absent_peer(desk):
    process = desk.party("telco", "train --out run", data="absent.csv")
    process.wait_for("error: cannot read absent.csv")
    assert process.poll() is None  # It is still trying to tell bank.
    assert process.end().status == 2


def test_waiting_is_bounded(desk):
    ended = desk.party("bank", "train --out run --wait 0.2").end()
    assert ended.status == 3
    assert "telco did not connect" in ended.error


def test_a_wrong_certificate_ends_the_dialler_and_not_the_listener(desk):
    keygen("stranger", desk.folder)
    job = (desk.folder / "job.toml").read_text()
    (desk.folder / "own.toml").write_text(job.replace("telco.crt", "stranger.crt"))
    (desk.folder / "pinned.toml").write_text(job.replace("bank.crt", "stranger.crt"))
    bank = desk.party("bank", "train --out run")
    bank.wait_for("listening")
    for files, cause in [
        ("own.toml --key stranger.key", "refused this party's certificate"),
        ("pinned.toml --key telco.key", "shows a certificate other than"),
    ]:
        ended = desk.run(f"train {files} --as telco --data telco.csv --out run")
        assert ended.status == 3
        assert ended.error.startswith("bank at ")
        assert cause in ended.error
    assert bank.poll() is None
    succeed(desk.party("telco", "train --out run").end(), bank.end())


def test_a_rehearsal_exits_with_the_first_cause(desk):
    ended = desk.rehearse("train --out run", telco="absent.csv").end()
    assert ended.status == 2
    assert ended.error.startswith("telco: cannot read absent.csv")


def test_a_finished_run_is_replaced_only_on_request_and_only_by_another(scorer):
    def run_id():
        return scorer.json("run/bank/model.json")["run_id"]

    first = run_id()
    refused = scorer.rehearse("train --out run").end()
    assert refused.status == 2
    assert "already holds a finished run" in refused.error
    scorer.save("few.csv", scorer.tables["telco"][:70])
    assert scorer.rehearse("train --out run --force", telco="few.csv").end().status == 2
    assert run_id() == first
    succeed(scorer.rehearse("train --out run --force").end())
    assert first != run_id() == scorer.json("run/telco/run.json")["run_id"]


def test_check_tests_the_link_and_writes_nothing(desk):
    before = sorted(desk.folder.iterdir())
    bank, telco = desk.both("check")
    succeed(bank, telco)
    assert "The link works, and telco has the same job." in bank.out
    assert sorted(desk.folder.iterdir()) == before

    desk.save("telco.csv", desk.tables["telco"][:90])
    for ended in desk.both("check"):
        assert ended.status == 2
        assert "telco has fewer" in ended.error
