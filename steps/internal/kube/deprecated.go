package kube

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"

	"kwiz/steps/internal/release"
)

// DeprecatedAPI is one that somebody uses, and that a later minor no longer serves.
type DeprecatedAPI struct {
	Name    string // GROUP/VERSION/RESOURCE
	Removed release.Version
}

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// DeprecatedAPIs lists those that an API server has been asked for since it started.
func (c *Client) DeprecatedAPIs(ctx context.Context, s Server) ([]DeprecatedAPI, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://kubernetes/metrics", nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.servers.route(s).send(req)
	if err != nil {
		return nil, sorted(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its metrics answer %s", resp.Status)
	}
	return doomedIn(resp.Body)
}

func doomedIn(metrics io.Reader) (apis []DeprecatedAPI, _ error) {
	const metric = "apiserver_requested_deprecated_apis{"
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		if !strings.HasPrefix(lines.Text(), metric) {
			continue
		}
		labels := map[string]string{}
		for _, label := range metricLabel.FindAllStringSubmatch(lines.Text(), -1) {
			labels[label[1]] = label[2]
		}
		if removed := release.Reported(labels["removed_release"] + ".0"); !removed.IsZero() {
			apis = append(apis, DeprecatedAPI{path.Join(labels["group"], labels["version"], labels["resource"]), removed})
		}
	}
	return apis, lines.Err()
}
