"""The three papers' circuits, with what drives them in simulation. None of this is installed with Veilface."""
