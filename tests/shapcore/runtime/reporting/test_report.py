import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

from shapcore.runtime.reporting.report import Report
from shapcore.runtime.reporting.style import escape_mathtext, use_style


def test_report_escapes_user_text(tmp_path):
    name = r"=<script>$\oops$"
    report = Report(name, findings=[name])
    with use_style():
        figure = Figure()
        figure.subplots().set_title(escape_mathtext(name))
        report.add_figure("plot", figure, name)
    report.add_table("names", pd.DataFrame({"name": [name], "value": [-1.5]}), name)
    page = report.save(tmp_path).read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert (tmp_path / "figures/plot.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(tmp_path / "tables/names.csv").iloc[0].tolist() == [f"'{name}", -1.5]


@pytest.mark.parametrize("name", ["_hidden", r"$a_$ \x {%}", r"a\$b$", "жλ→é"])
def test_legend_shows_name_literally_under_any_user_style(name):
    with matplotlib.rc_context({"text.usetex": True}), use_style():
        axes = Figure().subplots()
        axes.plot([0, 1], label=escape_mathtext(name))
        (entry,) = axes.legend().get_texts()
        Report("").add_figure("plot", axes.figure, "")
    assert entry.get_text().strip().replace(r"\$", "$") == name


def test_csv_escapes_only_formulas(tmp_path):
    formulas, others = ["+e1", "-1+1", " =A1", "@a"], ["-0.1 ± 0.2", "c+", "a=b"]
    report = Report("")
    report.add_table("names", pd.DataFrame({"=name": formulas + others}), "")
    report.save(tmp_path)
    cells = pd.read_csv(tmp_path / "tables/names.csv")["'=name"].tolist()
    assert cells == [f"'{cell}" for cell in formulas] + others
