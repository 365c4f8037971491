package gunzip

import "github.com/mr2/mr2/internal/base/memory"

// maxOverrun is the most that one round writes: two literals, and the longest match in whole steps.
const maxOverrun = 2 + 258 + 2*memory.Slack

// decodeSymbols goes on through a block while it has input and room.
func (r *Reader) decodeSymbols() error {
	decode := (*Reader).decodeUntil
	if hasAssembly && !r.isPortable {
		decode = decodeInRegisters
	}
	switch last := decode(r, r.limit()); {
	case last&isEnd != 0:
		r.endBlock()
	case last&isSpecial != 0:
		return errCorrupt
	}
	return nil
}

// decodeUntil returns the special entry that has stopped it, if one has. A round loads 56 bits at once, which are enough for
// three literals, or for a length and a distance.
func (r *Reader) decodeUntil(limit int) (last entry) {
	in, out := memory.SpanOf(r.buffer), memory.SpanOf(r.out)
	at, end, bits, count := r.at, r.end, r.bits, r.count
	for at < limit && end < history+chunkSize {
		bits, at, count = bits|in.Word(at)<<(count&63), at+int(63-count)>>3, count|56
		e := r.codes.symbols[bits%(1<<symbolBits)]
		if e&isLiteral != 0 {
			out.PutByte(end, byte(e.value()))
			bits, count, end = bits>>e.width(), count-e.width(), end+1
			if e = r.codes.symbols[bits%(1<<symbolBits)]; e&isLiteral != 0 {
				out.PutByte(end, byte(e.value()))
				bits, count, end = bits>>e.width(), count-e.width(), end+1
				if e = r.codes.symbols[bits%(1<<symbolBits)]; e&isLiteral != 0 {
					out.PutByte(end, byte(e.value()))
					bits, count, end = bits>>e.width(), count-e.width(), end+1
					continue
				}
			}
			bits, at, count = bits|in.Word(at)<<(count&63), at+int(63-count)>>3, count|56
		}
		if e&isSpecial != 0 {
			if e&isSubtable != 0 {
				bits, count = bits>>symbolBits, count-symbolBits
				e = r.codes.symbols[e.value()+int(bits%(1<<(maxCode-symbolBits)))]
			}
			if e&(isLiteral|isSpecial) != 0 {
				bits, count = bits>>e.width(), count-e.width()
				if e&isSpecial != 0 {
					last = e
					break
				}
				out.PutByte(end, byte(e.value()))
				end++
				continue
			}
		}
		length := e.plusExtra(bits)
		bits, count = bits>>e.width(), count-e.width()
		if e = r.codes.distances[bits%(1<<distanceBits)]; e&isSubtable != 0 {
			bits, count = bits>>distanceBits, count-distanceBits
			e = r.codes.distances[e.value()+int(bits%(1<<(maxCode-distanceBits)))]
		}
		from := end - e.plusExtra(bits)
		bits, count = bits>>e.width(), count-e.width()
		if e&isSpecial != 0 || from < r.first {
			last = isSpecial
			break
		}
		if end-from >= memory.Slack {
			out.Fill(end, out.From(from), memory.Slack)
			out.Fill(end+memory.Slack, out.From(from+memory.Slack), length-memory.Slack)
		} else {
			for i := range length {
				out.PutByte(end+i, out.Byte(from+i))
			}
		}
		end += length
	}
	r.at, r.end, r.bits, r.count = at, end, bits, count
	return last
}
