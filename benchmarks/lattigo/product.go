package main

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tuneinsight/lattigo/v6/circuits/common/lintrans"
	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/ring"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

type settings struct {
	Outputs, Inputs int
	LogN            int
	LogQ, LogP      []int
	Real            bool    // the conjugate-invariant ring, which has twice the slots
	BabySteps       int     // 0 hoists every rotation, and takes no giant steps
	Totals          bool    // rotate-and-sum under encryption, not lazily after decryption
	FoldRadix       int     // rotate-and-sum adds this many terms at a stage
	ScaleGap        float64 // bits by which the vector's scale exceeds the matrix's
	Seconds         float64
}

// The layout is packvfl's, with its input packing: slot j belongs to row j mod period, and a
// ciphertext of width inputs meets count diagonals.
type product struct {
	settings
	slots, period, width, count int
	vectorScale                 rlwe.Scale
	keyBytes                    int

	parameters ckks.Parameters
	encoder    *ckks.Encoder
	encryptor  *rlwe.Encryptor
	decryptor  *rlwe.Decryptor
	evaluator  *ckks.Evaluator
	linear     *lintrans.Evaluator
	pool       *rlwe.BufferPool
	blocks     []lintrans.LinearTransformation
}

func powerOfTwoFrom(n int) int {
	return 1 << bits.Len(uint(n-1))
}

func newProduct(s settings, matrix []float64) *product {
	literal := ckks.ParametersLiteral{LogN: s.LogN, LogQ: s.LogQ, LogP: s.LogP, LogDefaultScale: 30}
	if s.Real {
		literal.RingType = ring.ConjugateInvariant
	}
	p := &product{settings: s, parameters: must(ckks.NewParametersFromLiteral(literal))}
	p.encoder = ckks.NewEncoder(p.parameters)
	p.slots, p.period = p.parameters.MaxSlots(), powerOfTwoFrom(s.Outputs)
	p.width = min(max(powerOfTwoFrom(s.Inputs), p.slots/p.period), p.slots)
	p.count = p.period * p.width / p.slots

	// As with ours, no operands within 1 may wrap. The scales fill two primes at most, so that the
	// encoder stays on doubles and the reply needs one rescaling.
	terms := p.count * ((s.Inputs + p.width - 1) / p.width)
	if s.Totals {
		terms = s.Inputs
	}
	room := math.Log2(0.499 / float64(terms))
	for _, prime := range p.parameters.Q()[:min(2, len(s.LogQ))] {
		room += math.Log2(float64(prime))
	}
	p.vectorScale = rlwe.NewScale(math.Exp2((room + s.ScaleGap) / 2))
	for first := 0; first < s.Inputs; first += p.width {
		p.blocks = append(p.blocks, p.encode(matrix, first, math.Exp2((room-s.ScaleGap)/2)))
	}
	p.generateKeys()
	return p
}

func (p *product) column(first, slot int) int {
	slot %= p.slots
	return first + slot%p.count + slot/p.period*p.count
}

func (p *product) encode(matrix []float64, first int, scale float64) lintrans.LinearTransformation {
	diagonals := lintrans.Diagonals[float64]{}
	for rotation := range p.count {
		diagonal := make([]float64, p.slots)
		for slot := range diagonal {
			row, column := slot%p.period, p.column(first, slot+rotation)
			if row < p.Outputs && column < p.Inputs {
				diagonal[slot] = matrix[row*p.Inputs+column]
			}
		}
		diagonals[rotation] = diagonal
	}
	block := lintrans.NewLinearTransformation(p.parameters, lintrans.Parameters{
		DiagonalsIndexList:        diagonals.DiagonalsIndexList(),
		LevelQ:                    p.parameters.MaxLevelQ(),
		LevelP:                    p.parameters.MaxLevelP(),
		Scale:                     rlwe.NewScale(scale),
		LogDimensions:             p.parameters.LogMaxDimensions(),
		LogBabyStepGiantStepRatio: -1,
	})
	// Set directly, since the ratio cannot name every split.
	block.N1 = p.BabySteps
	check(lintrans.Encode(p.encoder, diagonals, block))
	return block
}

// The rotations that turn partial sums into totals, in stages that each share one decomposition.
func (p *product) folds() (stages [][]int) {
	for stride := p.period; p.Totals && stride < p.slots; stride *= p.FoldRadix {
		var steps []int
		for step := stride; step < min(stride*p.FoldRadix, p.slots); step += stride {
			steps = append(steps, step)
		}
		stages = append(stages, steps)
	}
	return
}

// Adds its own rotations to sum. Hoisting them is faster than Lattigo's InnerSum, whose radix is 2.
func (p *product) fold(sum *rlwe.Ciphertext, steps []int) {
	levelQ, levelP := sum.Level(), p.parameters.MaxLevelP()
	pool := p.pool.AtLevel(levelQ, levelP)
	digits := pool.GetBuffDecompQP(p.parameters.Parameters, levelQ, levelP)
	defer pool.RecycleBuffDecompQP(digits)
	p.evaluator.DecomposeNTT(levelQ, levelP, levelP+1, sum.Value[1], true, digits)
	rotated := rlwe.NewElementExtended(p.parameters, 1, levelQ, levelP)
	total := rlwe.NewElementExtended(p.parameters, 1, levelQ, levelP)
	extended := p.parameters.RingQP().AtLevel(levelQ, levelP)
	for _, step := range steps {
		element := p.parameters.GaloisElement(step)
		check(p.evaluator.AutomorphismHoistedLazy(levelQ, sum, digits, element, rotated))
		for i, part := range total.Value {
			extended.Add(part, rotated.Value[i], part)
		}
	}
	lowered := sum.CopyNew()
	p.evaluator.ModDown(levelQ, levelP, total, lowered)
	check(p.evaluator.Add(sum, lowered, sum))
}

func (p *product) generateKeys() {
	steps := slices.Concat(p.folds()...)
	for step := 1; step < p.count; step++ {
		if p.BabySteps == 0 || step < p.BabySteps || step%p.BabySteps == 0 {
			steps = append(steps, step)
		}
	}
	generator := rlwe.NewKeyGenerator(p.parameters)
	secret := generator.GenSecretKeyNew()
	compressed := rlwe.EvaluationKeyParameters{Compressed: true}
	keys := generator.GenGaloisKeysNew(p.parameters.GaloisElements(steps), secret, compressed)
	for _, key := range keys {
		p.keyBytes += key.BinarySize()
		check(key.Expand(p.parameters, nil))
	}
	p.encryptor = rlwe.NewEncryptor(p.parameters, secret)
	p.decryptor = rlwe.NewDecryptor(p.parameters, secret)
	p.evaluator = ckks.NewEvaluator(p.parameters, rlwe.NewMemEvaluationKeySet(nil, keys...))
	p.pool = rlwe.NewPool(p.parameters.RingQP())
	p.linear = lintrans.NewEvaluator(p.evaluator)
}

func (p *product) encrypt(vector []float64) (request [][]byte) {
	plaintext := ckks.NewPlaintext(p.parameters, p.parameters.MaxLevel())
	plaintext.Scale = p.vectorScale
	for first := 0; first < p.Inputs; first += p.width {
		values := make([]float64, p.slots)
		for slot := range values {
			if column := p.column(first, slot); column < p.Inputs {
				values[slot] = vector[column]
			}
		}
		check(p.encoder.Encode(values, plaintext))
		request = append(request, must(must(p.encryptor.EncryptNew(plaintext)).MarshalBinary()))
	}
	return
}

func (p *product) load(data []byte) *rlwe.Ciphertext {
	ciphertext := new(rlwe.Ciphertext)
	check(ciphertext.UnmarshalBinary(data))
	return ciphertext
}

func (p *product) apply(request [][]byte) []byte {
	var sum *rlwe.Ciphertext
	for i := range request {
		term := ckks.NewCiphertext(p.parameters, 1, p.parameters.MaxLevel())
		check(p.linear.EvaluateMany(p.load(request[i]), p.blocks[i:i+1], []*rlwe.Ciphertext{term}))
		if sum == nil {
			sum = term
		} else {
			check(p.evaluator.Add(sum, term, sum))
		}
	}
	// Decoding from one prime needs no big integers, and the reply is smallest.
	sum.Resize(1, min(1, sum.Level()))
	for _, steps := range p.folds() {
		p.fold(sum, steps)
	}
	if sum.Level() > 0 {
		check(p.evaluator.Rescale(sum, sum))
	}
	return must(sum.MarshalBinary())
}

func (p *product) decrypt(reply []byte) []float64 {
	plaintext := p.decryptor.DecryptNew(p.load(reply))
	// Decoding only a period's worth of slots gives each row's mean, by a far shorter transform.
	plaintext.LogDimensions.Cols = bits.Len(uint(p.period)) - 1
	values := make([]float64, p.period)
	check(p.encoder.Decode(plaintext, values))
	for row := 0; !p.Totals && row < p.period; row++ {
		values[row] *= float64(p.slots / p.period)
	}
	return values[:p.Outputs]
}
