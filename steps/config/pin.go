package config

import "kwiz/steps/internal/release"

// Pin is a version that some hosts run, and the variable in which an inventory holds it.
type Pin struct {
	Variable     string
	Version      release.Version
	Hosts        []string
	SetIfMissing bool
}

// PinEdit is the change to one file.
type PinEdit struct {
	File string
	Diff []string // lines, each after - or +
}

// Pinner is a Source that holds versions.
type Pinner interface {
	// PinEdits lists what SetPin would change. Its error is about the values that SetPin must leave as they are.
	PinEdits(path string, pin Pin) ([]PinEdit, error)
	// SetPin raises the variable wherever it gives one of the hosts an older version. It is safe to repeat.
	SetPin(path string, pin Pin) error
}

// PinEdits is that of the configuration's Source. A kwiz.yaml holds no versions.
func (c *Config) PinEdits(pin Pin) ([]PinEdit, error) {
	if pinner, holdsVersions := c.Source.(Pinner); holdsVersions {
		return pinner.PinEdits(c.Path, pin)
	}
	return nil, nil
}

// SetPin is that of the configuration's Source.
func (c *Config) SetPin(pin Pin) error {
	if pinner, holdsVersions := c.Source.(Pinner); holdsVersions {
		return pinner.SetPin(c.Path, pin)
	}
	return nil
}
