package kubeadm

import (
	"bytes"
	"regexp"
)

var (
	// betweenObjects matches a document's start, and kubeadm's own lines in the output of a dry run.
	// With patches, kubeadm ends no line after the dashes before CoreDNS's Deployment.
	betweenObjects = regexp.MustCompile(`(?m)^(---|\[.*$)`)
	indent         = regexp.MustCompile(`(?m)^\t`)
	kindLine       = regexp.MustCompile(`(?m)^kind: `)
)

// Objects finds the YAML of each object in what kubeadm prints for --dry-run or --print-manifest.
func Objects(output []byte) (objects [][]byte) {
	for _, text := range betweenObjects.Split(string(output), -1) {
		if object := indent.ReplaceAll([]byte(text), nil); kindLine.Match(object) {
			objects = append(objects, bytes.TrimLeft(object, "\n"))
		}
	}
	return objects
}
