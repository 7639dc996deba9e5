"""Push, clone and pull: a colleague goes on from finished work, without the images."""

import shutil

from helpers import ROOT, read_csv, write_domains
from project import Project


def test_a_colleague_trains_only_what_is_new(tmp_path, quick):
    data = write_domains(tmp_path / "photos")
    weights = shutil.copy(quick["backbone"], tmp_path)
    options = {"dataset": str(data), "backbone": weights, "targets": ["t"]}
    first = Project.new(tmp_path / "first", **quick | options, studies=["ablations", "tsne"])
    first.run("dvc", "remote", "add", "--default", "lab", str(tmp_path / "remote"))
    assert "7 of 7 runs are due" in first.run("dvc", "repro")
    first.commit()
    first.run("dvc", "push")
    first.run("git", "clone", ".", str(tmp_path / "second"))
    shutil.rmtree(data)
    (tmp_path / "test_resnet.safetensors").unlink()

    second = Project(tmp_path / "second")
    second.run("dvc", "pull")
    output = second.run("dvc", "exp", "run", "--temp", "-S", "seeds=[0,1]", "-S", "device=cpu")
    assert "1 of 2 warm-ups are due" in output
    assert "7 of 14 runs are due" in output
    assert "t-SNE" not in output

    second.set(phi="max", methods=["s3dalc", "warmup", "new"], studies=[])
    shutil.copy(
        ROOT / "tests/owning_method.py", second.folder / "src/s3dalc/learning/methods/new.py"
    )
    output = second.run("dvc", "repro")
    assert "0 of 1 warm-ups are due" in output
    assert "2 of 3 runs are due" in output  # the ablation at Φ = max came without its model
    for method in ("s3dalc", "warmup", "new"):
        assert (
            len(read_csv(second.folder / f"artifacts/models/t/{method}-seed0/predictions.csv"))
            == 24
        )
    model = "artifacts/models/t/warmup-seed0/model.safetensors"
    assert (second.folder / model).read_bytes() == (first.folder / model).read_bytes()

    second.set(image_size=48)
    assert "is not a folder on this machine" in second.run("dvc", "repro", succeeds=False)
