//go:build !amd64

package delimited

func readDigitsInFours([]byte, []span, int, []int64, int, int) int { return 0 }

func (*quickParser) cutPlainRows(int, int) int { return 0 }
