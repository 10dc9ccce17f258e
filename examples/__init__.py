"""Programs that use Veilface from outside."""
