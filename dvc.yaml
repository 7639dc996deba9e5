# Each stage loops over targets, seeds and methods itself. Finished work also sits in .store/,
# keyed by its data, settings and code, so a stage that reruns trains only what is new.
stages:
  download:
    cmd: python -m stages.download
    always_changed: true  # it checks params.yaml, and notices changes in folders outside the repo
    params: [dataset, data_path, skip_unreadable]
    outs:
      - artifacts/dataset.json:
          persist: true

  features:
    cmd: python -m stages.features
    deps:
      - artifacts/dataset.json
      - datasets
      - stages/__init__.py
      - stages/common.py
      - stages/features.py
      - src/s3dalc/backbone.py
      - src/s3dalc/cache.py
      - src/s3dalc/data
      - src/s3dalc/datasets
      - src/s3dalc/distributed.py
      - src/s3dalc/encoder.py
      - src/s3dalc/errors.py
      - src/s3dalc/extractor.py
      - src/s3dalc/files.py
      - src/s3dalc/hardware.py
      - src/s3dalc/methods/__init__.py
      - src/s3dalc/parsing.py
      - src/s3dalc/retry.py
      - src/s3dalc/room.py
      - src/s3dalc/settings.py
      - src/s3dalc/spec.py
      - src/s3dalc/startup.py
      - src/s3dalc/store.py
      - src/s3dalc/study/artifacts.py
      - src/s3dalc/study/experiment.py
      - src/s3dalc/study/features.py
      - src/s3dalc/task.py
      - src/s3dalc/tensorfile.py
      - src/s3dalc/weights.py
      - src/s3dalc/winograd.py
    params: [dataset, recipe, backbone, trainable, image_size, bit_depth, device, precision,
             cache_gb]
    outs:
      - artifacts/features

  warmup:
    cmd: python -m stages.warmup
    deps:
      - artifacts/dataset.json
      - artifacts/features
      - datasets
      - stages/__init__.py
      - stages/common.py
      - stages/planning.py
      - stages/warmup.py
      - src/s3dalc/backbone.py
      - src/s3dalc/cache.py
      - src/s3dalc/classifier.py
      - src/s3dalc/data
      - src/s3dalc/datasets
      - src/s3dalc/distributed.py
      - src/s3dalc/encoder.py
      - src/s3dalc/equations.py
      - src/s3dalc/errors.py
      - src/s3dalc/evaluation.py
      - src/s3dalc/extractor.py
      - src/s3dalc/files.py
      - src/s3dalc/hardware.py
      - src/s3dalc/keys.py
      - src/s3dalc/layers.py
      - src/s3dalc/methods/__init__.py
      - src/s3dalc/methods/base.py
      - src/s3dalc/methods/warmup.py
      - src/s3dalc/model.py
      - src/s3dalc/outputs.py
      - src/s3dalc/parsing.py
      - src/s3dalc/retry.py
      - src/s3dalc/room.py
      - src/s3dalc/runfiles.py
      - src/s3dalc/saving.py
      - src/s3dalc/scaling.py
      - src/s3dalc/settings.py
      - src/s3dalc/sheets.py
      - src/s3dalc/spec.py
      - src/s3dalc/startup.py
      - src/s3dalc/store.py
      - src/s3dalc/study
      - src/s3dalc/task.py
      - src/s3dalc/tensorfile.py
      - src/s3dalc/training
      - src/s3dalc/weights.py
      - src/s3dalc/winograd.py
    params: [dataset, targets, seeds, methods, studies, recipe, trainable, neck, neck_width,
             dropout, lr, backbone_lr, weight_decay, batch_size, warmup_steps, augment, ranks]
    outs:
      - artifacts/warmups

  adapt:
    cmd: python -m stages.adapt
    deps:
      - artifacts/dataset.json
      - artifacts/features
      - artifacts/warmups
      - datasets
      - stages/__init__.py
      - stages/common.py
      - stages/planning.py
      - stages/adapt.py
      - src/s3dalc/backbone.py
      - src/s3dalc/cache.py
      - src/s3dalc/classifier.py
      - src/s3dalc/data
      - src/s3dalc/datasets
      - src/s3dalc/distributed.py
      - src/s3dalc/encoder.py
      - src/s3dalc/equations.py
      - src/s3dalc/errors.py
      - src/s3dalc/evaluation.py
      - src/s3dalc/extractor.py
      - src/s3dalc/files.py
      - src/s3dalc/hardware.py
      - src/s3dalc/keys.py
      - src/s3dalc/layers.py
      - src/s3dalc/methods
      - src/s3dalc/model.py
      - src/s3dalc/outputs.py
      - src/s3dalc/parsing.py
      - src/s3dalc/retry.py
      - src/s3dalc/room.py
      - src/s3dalc/runfiles.py
      - src/s3dalc/saving.py
      - src/s3dalc/scaling.py
      - src/s3dalc/settings.py
      - src/s3dalc/sheets.py
      - src/s3dalc/spec.py
      - src/s3dalc/startup.py
      - src/s3dalc/store.py
      - src/s3dalc/study
      - src/s3dalc/task.py
      - src/s3dalc/tensorfile.py
      - src/s3dalc/training
      - src/s3dalc/weights.py
      - src/s3dalc/winograd.py
    params: [dataset, targets, seeds, methods, studies, recipe, trainable, neck, neck_width,
             dropout, lr, backbone_lr, weight_decay, batch_size, warmup_steps, augment, ranks,
             adapt_lr_factor, adapt_steps, round_steps, tau, tukey_lambda, phi, fixed_threshold,
             weigh_sources, prior, strict_threshold, target_loss, target_batches, baseline_weight]
    outs:
      - artifacts/results.json
      - artifacts/models

  report:
    cmd: python -m stages.report
    deps:
      - artifacts/dataset.json
      - artifacts/features/index.json
      - artifacts/results.json
      - datasets
      - stages/__init__.py
      - stages/common.py
      - stages/report.py
      - src/s3dalc/data
      - src/s3dalc/datasets/catalogue.py
      - src/s3dalc/errors.py
      - src/s3dalc/files.py
      - src/s3dalc/hardware.py
      - src/s3dalc/keys.py
      - src/s3dalc/methods/__init__.py
      - src/s3dalc/outputs.py
      - src/s3dalc/parsing.py
      - src/s3dalc/report
      - src/s3dalc/room.py
      - src/s3dalc/runfiles.py
      - src/s3dalc/settings.py
      - src/s3dalc/sheets.py
      - src/s3dalc/spec.py
      - src/s3dalc/startup.py
      - src/s3dalc/store.py
      - src/s3dalc/study
    params: [dataset, methods]
    outs:
      - artifacts/report
      - plots:
          cache: false
    metrics:
      - metrics.json:
          cache: false

  track:
    cmd: python -m stages.track
    always_changed: true
    deps:
      - artifacts/report

plots:
  - Accuracy by round:
      x: round
      y: {plots/rounds.csv: accuracy}
      y_label: mean accuracy (%)
  - Selection by round:
      x: round
      y: {plots/rounds.csv: selection_rate}
      y_label: target selected (%)
  - Accuracy by target:
      template: bar_horizontal
      x: accuracy
      y: {plots/targets.csv: target}
