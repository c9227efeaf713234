"""The app's entry. Start it with `contextlab`."""

from contextlab.ui.shell import navigate

navigate()
