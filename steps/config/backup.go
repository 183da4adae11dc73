package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"kwiz/engine/redact"
	"kwiz/steps/internal/archive"
)

func checkRecipient(key string) error {
	_, err := archive.ParseRecipients(key)
	return err
}

func parseKeep(s string) (int, error) {
	keep, err := strconv.ParseUint(s, 10, 16)
	if err != nil || keep == 0 {
		return 0, fmt.Errorf("%s is not a number of backups from 1 to 65535", redact.Quote(s))
	}
	return int(keep), nil
}

// parseAge takes days, besides what a timeout does.
func parseAge(s string) (time.Duration, error) {
	if strings.HasSuffix(s, "d") {
		return parseRetention(s)
	}
	return ParseTimeout(s)
}
