"""The Muon optimizer (Jordan et al., 2024): momentum with orthogonalized updates.

torch's implementation uses bfloat16, which is slow on most CPUs.
"""

import torch


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            nesterov_update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.07), 0.93)
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            # This scale gives an update the same magnitude as Adam's at the same learning rate.
            matrix.sub_(
                orthogonalize_matrix(nesterov_update),
                alpha=0.2 * max(matrix.shape) ** 0.5 * group["lr"],
            )


def orthogonalize_matrix(matrix: torch.Tensor) -> torch.Tensor:
    """Move the singular values of `matrix` close to 1 by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
