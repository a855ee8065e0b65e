"""Measures cutoffs against labels."""

from clipcut.evaluation.scoring import Evaluation, PromptScores, Scores, evaluate

__all__ = ["Evaluation", "PromptScores", "Scores", "evaluate"]
