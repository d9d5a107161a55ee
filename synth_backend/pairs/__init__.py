"""Pictures with and without a fire, from which the refiners and the placer learn."""
