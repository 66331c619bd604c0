import numpy as np
import pytest
from scipy.special import kl_div

from vqbench import InputError
from vqbench.components.parameters import construct_component
from vqbench.components.spec import Spec
from vqbench_plugins.methods.nmf import Nmf, compute_activations, learn_bases


@pytest.fixture
def factorised_spectra():
    """Return spectra that each sum two of six bases, those bases, and six random bases."""
    rng = np.random.default_rng(0)
    bases = np.float32(rng.random((2, 6, 40)) ** 6 + 1e-3)
    bases /= np.linalg.norm(bases, axis=2, keepdims=True)
    activations = rng.permuted(rng.random((300, 6)) * [1, 1, 0, 0, 0, 0], axis=1)
    return np.float32(activations @ bases[0]), *bases


@pytest.mark.parametrize("sparsity", [0, 2])
def test_activations_satisfy_optimality_conditions(factorised_spectra, sparsity):
    spectra, _, bases = factorised_spectra
    activations = compute_activations(spectra, bases, sparsity, 3000)
    gradient = (1 - spectra / (activations @ bases)) @ bases.T + sparsity
    assert gradient.min() > -0.01
    assert np.abs(gradient * activations).max() < 1e-3


def test_learn_bases_lowers_objective_and_recovers_true_bases(factorised_spectra):
    spectra, true_bases, _ = factorised_spectra
    initial_bases, costs = spectra[:12] / np.linalg.norm(spectra[:12], axis=1, keepdims=True), []
    for iterations in (1, 5, 200):
        bases = learn_bases(spectra, initial_bases, 1, iterations)
        activations = compute_activations(spectra, bases, 1, 200)
        costs.append(kl_div(spectra, activations @ bases).sum() + activations.sum())
    assert costs == sorted(costs, reverse=True)
    np.testing.assert_allclose(np.linalg.norm(bases, axis=1), 1, rtol=1e-5)
    assert (true_bases @ bases.T).max(axis=1).min() > 0.95


def test_only_training_parameters_change_trained_by():
    assert Nmf(sparsity=1, mask_exponent=3).trained_by == Nmf().trained_by
    assert Nmf(training_sparsity=1).trained_by != Nmf().trained_by


@pytest.mark.parametrize("name", ["codebook_size", "sparsity", "exponent"])
def test_negative_parameter_is_rejected(name):
    with pytest.raises(InputError, match=name):
        construct_component(Nmf, Spec("nmf", {name: "-1"}))
