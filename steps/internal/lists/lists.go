// Package lists has what package slices lacks.
package lists

import (
	"slices"
	"strings"
)

// Distinct drops repeats and zero values, and keeps the order. If nothing is left, it is nil.
func Distinct[T comparable](all []T) (kept []T) {
	var zero T
	seen := map[T]bool{zero: true}
	for _, item := range all {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

// Join is strings.Join for any string type.
func Join[T ~string](words []T, separator string) string {
	return strings.Join(Map(words, func(word T) string { return string(word) }), separator)
}

// Map returns what convert makes of each item. If there are none, it is nil.
func Map[T, U any](all []T, convert func(T) U) (converted []U) {
	for _, item := range all {
		converted = append(converted, convert(item))
	}
	return converted
}

// Filter is a copy with the items that match.
func Filter[S ~[]T, T any](all S, keep func(T) bool) S {
	return Reject(all, func(item T) bool { return !keep(item) })
}

// Reject is a copy without the items that match.
func Reject[S ~[]T, T any](all S, drop func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(all), drop)
}

// Without is a copy without the given items.
func Without[T comparable](all []T, items ...T) []T {
	return Reject(all, func(item T) bool { return slices.Contains(items, item) })
}
