package kube

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// sample is one line of a metric.
type sample struct {
	labels map[string]string
	value  float64
}

// metric reads one metric of this API server.
func (r *route) metric(ctx context.Context, name string) ([]sample, error) {
	resp, err := r.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the API server's /metrics answers %s", resp.Status)
	}
	return parseMetric(resp.Body, name)
}

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// parseMetric keeps nothing else of the text, which can be tens of megabytes.
func parseMetric(metrics io.Reader, name string) (samples []sample, _ error) {
	lines, prefix := bufio.NewScanner(metrics), []byte(name+"{")
	for lines.Scan() {
		if !bytes.HasPrefix(lines.Bytes(), prefix) {
			continue
		}
		line, s := lines.Text(), sample{labels: map[string]string{}}
		for _, label := range metricLabel.FindAllStringSubmatch(line, -1) {
			s.labels[label[1]] = label[2]
		}
		s.value, _ = strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
		samples = append(samples, s)
	}
	return samples, lines.Err()
}
