"""A changed GCN against its parent on Cora, as a table. Both start from the preset of `gcn`."""

from torchmetrics import CohenKappa

import graphssl
from graphssl.models import GCN


class ResidualGCN(GCN):
    """Each layer between the first and the last adds its input to its output, as in the GCN paper's appendix B."""

    def convolve(self, index, h, adjacency, batch):
        output = super().convolve(index, h, adjacency, batch)
        return output + adjacency.own_rows(h) if 0 < index < self.depth - 1 else output

    def configure_metrics(self):
        return {"kappa": CohenKappa("multiclass", num_classes=self.shape["classes"])}


if __name__ == "__main__":
    models = [{"name": "gcn", "layers": 4}, {"name": ResidualGCN, "layers": 4}]
    report = graphssl.benchmark(models, "cora", seeds=5, control=False, out="runs/residual_gcn")
    print(report.compare("ResidualGCN", "gcn")[0].evidence)
    print(*report.write("runs/residual_gcn"))
