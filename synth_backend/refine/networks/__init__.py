"""The generators, discriminators and contrastive loss that both methods draw on."""
