// Package lists has what package slices lacks.
package lists

import "strings"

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

// Filter returns the items for which keep is true, and leaves all unchanged. If there are none, it is nil.
func Filter[S ~[]T, T any](all S, keep func(T) bool) (kept S) {
	for _, item := range all {
		if keep(item) {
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
