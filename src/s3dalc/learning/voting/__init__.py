"""Ways to label a target, weighed by rehearsals. They teach S³DA-LC+, and check every fit."""
