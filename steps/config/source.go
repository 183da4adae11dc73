package config

// Source reads and updates the file that a Config came from.
type Source interface {
	Load(path string) (*Config, error)
	// Add lists a host with its roles, and Remove takes one out. Both are safe to repeat.
	Add(path string, h Host) error
	Remove(path, name string) error
	// Inherit returns h with the settings that the file would give it in its roles, and with the roles that those
	// imply. It changes no file.
	Inherit(c *Config, h Host) Host
}

// kwizYAML is the Source of a Config that names no other.
type kwizYAML struct{ operations []string }

func (k kwizYAML) Load(path string) (*Config, error) { return Load(path, k.operations...) }
func (kwizYAML) Add(path string, h Host) error       { return AddHost(path, h) }
func (kwizYAML) Remove(path, name string) error      { return RemoveHost(path, name) }
func (kwizYAML) Inherit(_ *Config, h Host) Host      { return h }

func (c *Config) source() Source {
	if c.Source == nil {
		return kwizYAML{}
	}
	return c.Source
}

// Reload reads the configuration's file again.
func (c *Config) Reload() (*Config, error) { return c.source().Load(c.Path) }

// Add lists h in the configuration's file. It does not change c.
func (c *Config) Add(h Host) error { return c.source().Add(c.Path, h) }

// Remove takes the named host out of the configuration's file. It does not change c.
func (c *Config) Remove(name string) error { return c.source().Remove(c.Path, name) }

// Inherit returns h with the settings that the configuration's file would give it in its roles.
func (c *Config) Inherit(h Host) Host { return c.source().Inherit(c, h) }

// Lists reports whether Add has nothing to do for a host's roles.
func (c *Config) Lists(h Host) bool {
	entry, found := c.Host(h.Name)
	return found && entry.Has(h.Roles) && (c.Inventory || h.Has(entry.Roles))
}
