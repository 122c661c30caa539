"""The Method section of a tagger's report. All text is mathtext."""

from collections.abc import Iterator, Sequence

from shapcore.runtime.reporting.style import escape_mathtext
from toptag.explanation.explainer import SOFTMAX_SCALE
from toptag.explanation.phase_space import PhaseSpace
from toptag.explanation.summary import MAX_INTERACTION_JETS, MAX_RETRAINED_JETS, ShapSummary
from toptag.reporting.text import format_number, format_symbol, format_unit, join_words
from toptag.settings import FeatureSettings
from toptag.training.tagger import Tagger

_MAX_LISTED_FEATURES = 10
_AXES = {"onepass": "one-pass kT", "kt": "exclusive kT", "wta": "winner-take-all kT"}
_NEGATIVE_WEIGHTS = {
    "drop": "Jets of negative weight were omitted in training; test jets keep their signs.",
    "absolute": "Training used absolute weights; test jets keep their signs.",
}


def describe_jets(phase_space: PhaseSpace) -> Iterator[str]:
    """Yield the sentences on the definition and the selection of the jets."""
    jets = phase_space.jets
    if jets is None:
        yield "The jets were read from a feature table, which does not record their definition."
    elif not jets.is_defined:
        yield "The jets were given as lists of constituents, so their clustering is not recorded."
    else:
        which = "all jets" if jets.select == "all" else "the leading jet"
        yield f"The sample consists of {jets.describe()}, with {which} of each event."
    if phase_space.pt_range:
        low, high = map(format_number, phase_space.pt_range)
        unit = format_unit("jet_pt", phase_space)
        eta = f", and |η| is below {jets.eta_max:g}" if jets and jets.eta_max else ""
        yield rf"Their $p_\mathrm{{T}}$ is between {low} and {high}{unit}{eta}."
    if jets and jets.muon_veto:
        yield "Jets that consist mostly of a muon are vetoed."
    if jets and jets.energy_scale != 1:
        yield f"All momenta are scaled by {jets.energy_scale:g}."
    if phase_space.match:
        yield (
            "A jet from a decay counts only if all decay quarks are within "
            f"ΔR = {phase_space.match} of its axis."
        )
    if phase_space.selection:
        yield f"Only jets with {escape_mathtext(phase_space.selection)} are used."


def _describe_definitions(names: Sequence[str], settings: FeatureSettings) -> Iterator[str]:
    """Yield a sentence for each setting that affects one of the features `names`."""
    listed = " ".join(names)
    if "tau" in listed:
        yield f"N-subjettiness uses {_AXES[settings.axes]} axes."
    if "D3" in listed:
        d3 = settings.d3
        yield (
            f"$D_3$ has the exponents ({d3.alpha:g}, {d3.beta:g}, {d3.gamma:g}), and the weights "
            f"x = {d3.x:g} and y = {d3.y:g}."
        )
    if "pruned_" in listed:
        z_cut, factor = settings.pruning.z_cut, 2 * settings.pruning.r_cut_factor
        yield rf"Pruning cuts at z = {z_cut:g}, and at an angle of {factor:g} × $m/p_\mathrm{{T}}$."
    if any(marker in listed for marker in ("softdrop_", "z_g", "R_g")):
        drop = settings.soft_drop
        yield f"Soft drop has a z cut of {drop.z_cut:g}, β = {drop.beta:g} and $R_0$ = {drop.r0:g}."
    if count := settings.correlator_constituents:
        yield f"Energy correlators use the {count} hardest constituents."


def describe_features(tagger: Tagger) -> Iterator[str]:
    settings = tagger.training
    if "reduced" in settings.choices:
        yield (
            f"The {len(tagger.features)} features are those of largest mean |SHAP value| in a "
            "larger tagger, on validation jets."
        )
    elif len(tagger.features) <= _MAX_LISTED_FEATURES:
        yield f"The tagger uses {join_words(map(format_symbol, tagger.features))}."
    else:
        yield f"The tagger uses {len(tagger.features)} features."
    if tagger.redundant:
        yield (
            f"A correlation above {settings.max_correlation:g} with another feature excluded "
            f"{join_words(map(format_symbol, tagger.redundant))}."
        )
    if tagger.extraction:
        yield from _describe_definitions(tagger.features, tagger.extraction.features)


def describe_training(tagger: Tagger) -> Iterator[str]:
    settings = tagger.training
    if fold_count := settings.cross_validation:
        yield (
            f"The events were divided into {fold_count} folds with seed {settings.seed}. Each jet "
            "is scored and explained by the model that did not see its fold."
        )
    else:
        yield (
            "The events were split 60/20/20 into training, validation and test with "
            f"seed {settings.seed}."
        )
    yield (
        f"A {settings.trials}-trial search tuned XGBoost on the validation loss, with classes "
        "of equal total weight. Feature selection, the search and early stopping saw no test jet."
    )
    if settings.reweight_pt:
        yield r"The classes were reweighted to one $p_\mathrm{T}$ spectrum."
    if settings.negative_weights in _NEGATIVE_WEIGHTS:
        yield _NEGATIVE_WEIGHTS[settings.negative_weights]


def describe_external_model(summary: ShapSummary) -> Iterator[str]:
    yield f"The SHAP values add up to the model's raw output ({summary.scale})."
    yield "The score is the model's probability if it defines one, and otherwise that output."


def describe_shap_method(summary: ShapSummary, background_size: int = 0) -> Iterator[str]:
    """Yield the sentences on the game, the jets behind the means, and the errors."""
    if background_size:
        yield (
            "The SHAP values are exact and interventional, with a background of "
            f"{background_size:,} jets drawn from the table."
        )
    else:
        yield "The SHAP values are exact and path-dependent."
    if summary.is_multiclass and summary.scale == SOFTMAX_SCALE:
        yield (
            "Each class's logit is measured from the mean logit of all classes. Directions follow "
            "a feature's effect on the log-odds of the class against all others."
        )
    jet_count = len(summary.weight)
    yield f"Means are over {jet_count:,} jets, with their event weights and equal classes."
    yield "A direction's range is where the feature's mean effect exceeds half its maximum."
    if jet_count > MAX_INTERACTION_JETS:
        yield (
            f"Interactions use at most {MAX_INTERACTION_JETS:,} of them, and groups and retrained "
            f"models at most {MAX_RETRAINED_JETS:,}."
        )
    if summary.retrained_count:
        yield (
            "Their errors add two parts in quadrature: the statistical error, and the standard "
            f"deviation over the tagger and {summary.retrained_count} models that were retrained "
            "on its features with other training events, hyperparameters and seeds. A range of "
            "ranks covers the same models."
        )
    else:
        yield (
            "No retrained models are available, so the errors are statistical, and the values and "
            "ranks describe this one model, not its training procedure."
        )
