// Package lists has what package slices lacks.
package lists

import "strings"

// Distinct drops repeats and zero values, and keeps the order. If nothing is left, it is nil.
func Distinct[T comparable](all []T) (kept []T) {
	var zero T
	seen := map[T]bool{zero: true}
	for _, item := range all {
		if !seen[item] {
			seen[item], kept = true, append(kept, item)
		}
	}
	return kept
}

// Join is strings.Join for any type of word.
func Join[T ~string](words []T, separator string) string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = string(word)
	}
	return strings.Join(plain, separator)
}
