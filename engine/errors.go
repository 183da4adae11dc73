package engine

import (
	"errors"
	"fmt"
)

// An error is permanent, and shown at once, unless it is marked as one of these.
type (
	retryableError struct{ error }
	refusalError   struct{ error }
)

func (e retryableError) Unwrap() error { return e.error }
func (e refusalError) Unwrap() error   { return e.error }

// Retryable marks err as one that time may cure: the step is tried again, with
// backoff, until its deadline. Retryable(nil) is nil.
func Retryable(err error) error {
	if err == nil {
		return nil
	}
	return retryableError{err}
}

// NotYet is a retryable error that says what was seen instead of what is awaited.
func NotYet(format string, args ...any) error { return Retryable(fmt.Errorf(format, args...)) }

// Refuse is the error of a check or a guard that fails. If nothing has been changed yet,
// it ends a run as refused rather than failed.
func Refuse(format string, args ...any) error { return refusalError{fmt.Errorf(format, args...)} }

// IsRetryable reports whether err is worth another try.
func IsRetryable(err error) bool { return errors.As(err, new(retryableError)) && !isRefusal(err) }

func isRefusal(err error) bool { return errors.As(err, new(refusalError)) }

type fixableError struct {
	error
	fix string
}

func (e fixableError) Unwrap() error { return e.error }

// WithFix tells the operator what to do about err, unless something closer to
// the cause already has. WithFix(nil, …) is nil.
func WithFix(err error, fix string) error {
	if err == nil || FixFor(err) != "" {
		return err
	}
	return fixableError{err, fix}
}

// FixFor is what WithFix has attached to err, if anything.
func FixFor(err error) string {
	fixable, _ := errors.AsType[fixableError](err)
	return fixable.fix
}
