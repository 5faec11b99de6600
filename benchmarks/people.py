"""Real predictions and real people's answers: VGG on CIFAR-10, reviewed by the people of CIFAR-10H."""

import numpy as np
from public_data import read_answers, read_scores

MOST_REVIEWS = 3  # a case that is still tied then goes to the adjudicator


class People:
    """The dataset's own label stands for the truth, and for the adjudicator."""

    def __init__(self, seed):
        probabilities, self.truth = read_scores("VGG")
        self.predicted, self.rng = probabilities.argmax(1), np.random.default_rng(seed)
        self.wrong, self.by_confidence = self.predicted != self.truth, np.argsort(-probabilities.max(1), kind="stable")
        self.answers = read_answers()

    def accepted(self, risk):
        """The most images, from the most confident down, whose risk is at most this."""
        risks = self.wrong[self.by_confidence].cumsum() / np.arange(1, len(self.wrong) + 1)
        return self.by_confidence[: np.flatnonzero(risks <= risk)[-1] + 1]

    def review(self, images, second_review):
        """Audits as the worklist asks for them: each round's cases and answers, and the votes for each class."""
        left, asked, rounds = self.answers[images], np.arange(len(images)), []
        votes = np.zeros_like(left)
        for turn in range(MOST_REVIEWS):
            place = self.rng.random(len(asked)) * left[asked].sum(1)
            answer = (left[asked].cumsum(1) > place[:, None]).argmax(1)
            left[asked, answer] -= 1  # no one answers twice
            votes[asked, answer] += 1
            rounds.append((asked, answer))
            contradicted = votes.argmax(1) != self.predicted[images]
            asked = np.flatnonzero(contradicted | second_review if turn == 0 else is_tied(votes))
        return rounds, votes


def is_tied(votes):
    return (votes == votes.max(1, keepdims=True)).sum(1) > 1
