package kubeadm

import (
	"path"
	"strings"
)

// Images are the images that kubeadm wants for a configuration.
type Images []string

// Of finds a component's image, by the last part of its name.
func (all Images) Of(component string) string {
	for _, image := range all {
		if name, _, _ := strings.Cut(path.Base(image), ":"); name == component {
			return image
		}
	}
	return ""
}

// Tag is the tag in an image's name.
func Tag(image string) string {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(image), ":")
	return tag
}
