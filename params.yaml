# Change any of these with `dvc exp run -S name=value`. docs/settings.md explains each.
# `auto` follows the dataset, the recipe or the size of the data; its usual value is in brackets.

dataset: digits        # office31, office_home, domainnet, pacs, or /abs/my_domains
data_path: auto        # a local archive or folder, in place of the download
targets: auto          # every domain
seeds: auto            # ([0, 1, 2]; 8 for office31 and 5 for pacs)
methods: [warmup, s3dalc, s3dalc_plus]
studies: auto          # baselines, ablations, sweeps, pseudo_labels, label_shift, tsne; or []
sweeps: {}             # such as {dan: {baseline_weight: [0.1, 1, 10]}}
ablations: {}          # such as {s3dalc_plus: {without w: {weigh_sources: false}}}
recipe: default        # `paper` is the authors' fine-tuning recipe

backbone: auto         # fast, a timm name or a file (SigLIP B/16; a cut ResNet-18 for Digits)
trainable: auto        # none, all, or the number of last blocks (none)
image_size: auto       # (224; 64 for the cut ResNet-18)
bit_depth: auto        # the bits in use in 16-bit images, such as 12
resize: auto           # bicubic or bilinear (bicubic)
neck: auto             # simple or paper (simple)
neck_width: auto       # (256; 128 for up to 20 classes)
dropout: auto          # (0.5)

lr: auto               # (0.001)
backbone_lr: auto      # (0.045 times the size of the weights)
depth_decay: auto      # a rate over that four layers higher up (0.7)
tune_warmup: auto      # true trains the backbone in the warm-up too (false)
schedule: auto         # cosine or constant, when fine-tuning (cosine)
keep_optimiser: auto   # one Adam state from the warm-up into adaptation (false)
adapt_lr_factor: auto  # (0.3)
weight_decay: 0.0005
batch_size: auto       # per domain (32)
warmup_steps: auto     # (about 4 epochs, at least 300 steps)
adapt_steps: auto      # (about 4 epochs, at least 300 steps)
round_steps: auto      # a number or `epoch` (a twentieth of adapt_steps)
score_steps: auto      # between the oracle's candidates (each round)
augment: auto          # none, light or paper, when trainable is all (light)
reject: auto           # true labels items of no known class `unknown` (false)

# The methods' own settings.
tau: 0.9
tukey_lambda: 1.5
phi: auto              # fence, max or capped (fence)
fixed_threshold: auto  # one threshold μ in place of δ (off)
weigh_sources: true
prior: auto            # mean or pooled (mean)
strict_threshold: auto # (false)
target_loss: auto      # ensemble or per_head (ensemble)
target_batches: auto   # all or selected (all)
baseline_weight: auto  # (each baseline's own)
bandwidths: auto       # of DAN's kernels
batch_classes: auto    # CAN's
cluster_radius: auto   # CAN's
gate: auto             # DCTN's and KD3A's
anchor_share: auto     # CAiDA's
relationship_weight: auto  # CAiDA's
entropy_weight: auto   # STEM's
domain_entropy_weight: auto  # STEM's

skip_unreadable: false
device: auto           # cuda, mps or cpu
precision: auto        # fp32, bf16 or int8
compile: auto
workers: auto          # runs trained side by side (one per core, for a frozen backbone on a CPU)
ranks: 1               # processes that share each run, one per GPU
cache_gb: 8
checkpoint_seconds: 60
