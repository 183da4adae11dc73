package step

import (
	"context"
	"errors"

	"kwiz/engine"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/mirror"
)

// WaitForDownload is engine.During, with advice for a source that neither sends nor hangs up.
func WaitForDownload(ctx context.Context, what string, download func() error) error {
	err := engine.During(ctx, what, download)
	if errors.Is(err, context.DeadlineExceeded) {
		return engine.WithFix(err, "The source has stalled, or the way to it is slow. Repair it or name another; for a slow link, raise timeouts.download.")
	}
	return err
}

// AsRefusal makes one of what a host or the mirror said no to, ahead of any change.
func AsRefusal(err error) error {
	if !engine.IsRetryable(err) && (errors.As(err, new(*host.CommandError)) || errors.As(err, new(mirror.Error))) {
		return engine.Refuse("%w", err)
	}
	return err
}
