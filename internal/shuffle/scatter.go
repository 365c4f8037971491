package shuffle

import "github.com/mr2/mr2/internal/base/memory"

// scatter copies each record to its partition's next offset. It writes no byte
// past a record, where another partition may have begun.
func scatter(from, to memory.Span, partitions []uint32, next []int64) {
	if hasVectors {
		scatterInVectors(from, to, partitions, next)
	} else {
		scatterInWords(from, to, partitions, next)
	}
}

func scatterInWords(from, to memory.Span, partitions []uint32, next []int64) {
	for i, at := len(partitions)-1, 0; i >= 0; i-- {
		header, key, value := sizesAt(from, at)
		size, offset := header+key+value, &next[partitions[i]]
		source, target := from.From(at), to.From(int(*offset))
		*offset, at = *offset+int64(size), at+size
		switch {
		case size > memory.Slack:
			target.Fill(0, source, size-memory.Slack)
			target.Fill(size-memory.Slack, source.From(size-memory.Slack), 0)
		case size >= 8:
			target.PutWord(0, source.Word(0))
			target.PutWord(size-8, source.Word(size-8))
		default:
			for j := range size {
				target.PutByte(j, source.Byte(j))
			}
		}
	}
}
