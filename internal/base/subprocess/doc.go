// Package subprocess ends a command together with its children.
package subprocess
