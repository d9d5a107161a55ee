"""OSPNet: where on a background a given flame could stand, and how large."""
