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

// DeprecatedAPI is an API that some client uses, and that a later minor version no longer serves.
type DeprecatedAPI struct {
	Name    string // GROUP/VERSION/RESOURCE
	Removed release.Version
}

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// DeprecatedAPIs lists the deprecated APIs that an API server has been asked for since it started.
func (c *Client) DeprecatedAPIs(ctx context.Context, s Server) ([]DeprecatedAPI, error) {
	resp, err := c.servers.route(s).get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its metrics answer %s", resp.Status)
	}
	return parseDeprecatedAPIs(resp.Body)
}

func parseDeprecatedAPIs(metrics io.Reader) (apis []DeprecatedAPI, _ error) {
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
			name := path.Join(labels["group"], labels["version"], labels["resource"])
			apis = append(apis, DeprecatedAPI{name, removed})
		}
	}
	return apis, lines.Err()
}
