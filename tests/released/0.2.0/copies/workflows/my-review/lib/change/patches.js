// The diff of each file. git compares bare objects under numbers, so no name or attribute has a say in it.
import { inScratch, whole } from './git.js'
import { blobOf, modeOf } from './listing.js'

export const FILE_BYTES = 1_000_000
const DELETED_BYTES = 60_000
export const ALL_BYTES = 3_000_000

// git takes one NUL for binary. Here it takes other control bytes too, of which real binary data is full.
const SCRIPT = `while IFS= read -r -d '' name && IFS= read -r -d '' seen && IFS= read -r -d '' old &&
  IFS= read -r -d '' new && IFS= read -r -d '' how && IFS= read -r -d '' path; do
  if [ "$seen" != - ] && git cat-file -e "$seen"; then old=$seen; fi
  if [ "$how" = converted ] && [ -f "$path" ] && [ ! -L "$path" ]; then
    new=$(git hash-object -w --no-filters -- "$path")
  elif [ -n "$how" ]; then
    git update-index --add --replace -- "$path"
    new=$(git rev-parse ":./$path")
  fi
  echo "$name $old $new"
done > "$scratch/pairs"
export LC_ALL=C
tree() { awk -v side="$1" '$side != "-" { print "100644 blob " $side "\\t" $1 }' "$scratch/pairs" | git mktree; }
cd "./$(git rev-parse --show-cdup)"
export GIT_INDEX_FILE="$scratch/none"
old=$(tree 2)
new=$(tree 3)
set -- .
git diff-tree --numstat "$old" "$new" | awk '$1 == "-" { print $3 }' > "$scratch/suspects"
while read -r name; do
  case $name in *-deleted) side=$old ;; *) side=$new ;; esac
  { git cat-file blob "$side:$name" || true; } | head -c 65536 > "$scratch/sample"
  all=$(wc -c < "$scratch/sample")
  odd=$(tr -cd '\\001-\\010\\016-\\032\\034-\\037' < "$scratch/sample" | wc -c)
  if awk -v all="$all" -v odd="$odd" 'BEGIN { exit !(odd * 50 > all + 0) }'; then
    echo "binary $name"
    set -- "$@" ":!$name"
  fi
done < "$scratch/suspects"
git diff-tree --patch --text --full-index "$old" "$new" -- "$@" | tr '\\000' '\\001' | awk '
  function flush(  i) {
    if (size > most) print "large " name
    else if (total + size > ${ALL_BYTES}) print "late " name
    else { total += size; for (i = 0; i < n; i++) print kept[i] }
    n = size = 0
  }
  /^diff --git / { flush(); name = substr($3, 3); most = name ~ /deleted/ ? ${DELETED_BYTES} : ${FILE_BYTES} }
  { size += length($0) + 1; if (size <= most) kept[n++] = $0 }
  END { flush() }'`

const WHY = {
  binary: 'It is binary.',
  large: 'Its diff is too large to show.',
  late: `The change is too large: reviewers get at most ${ALL_BYTES / 1e6} MB of diff.`,
}

const LFS_POINTER = /^@@ .*\n[ +]version https:\/\/git-lfs.*\n(.*\n)*?\+oid sha256:/

/** UTF-16 is readable without its zeros. Any other control character is shown, so that none can hide what follows. */
function legible(line) {
  const isWide = line.split('\x01').length - 1 > line.length / 4
  return (isWide ? line.replace(/[\x01\ufffd]/g, '') : line)
    .replace(/\r$/, '')
    .replace(/[\x01-\x08\x0b-\x1f]/g, one => String.fromCharCode(0x2400 + (one === '\x01' ? 0 : one.charCodeAt(0))))
}

function readPatch(section) {
  const start = section.indexOf('\n@@ ')
  const hunks = start < 0 ? '' : section.slice(start + 1).split('\n').map(legible).join('\n')
  if (LFS_POINTER.test(hunks.slice(0, 1000))) return { why: 'Its content is in Git LFS.', binary: true }
  return { hunks, blob: section.match(/\nindex \w+\.\.(\w+)/)?.[1] }
}

const contentOf = version => (version && modeOf(version) !== '160000' ? blobOf(version) : '-')

/**
 * For each file its `hunks`, or `why` there are none and whether it is `binary`. A diff starts from the version
 * `seen` if git still has that, and else from `before`. `blob` is the version shown: a file may be saved meanwhile.
 * One that git has `converted` on checkout is shown as it is in the workspace, since that is what runs.
 */
export async function patchesOf(files) {
  if (!files.length) return []
  // Deleted files come last, since they hold nothing that could run.
  const names = files.map(({ after }, index) => (after ? `a${1e7 + index}` : `z${1e7 + index}-deleted`))
  const fields = files.flatMap(({ path, seen, before, after, dirty, converted }, index) => [
    names[index],
    ...[seen, before, after].map(contentOf),
    after ? (converted ? 'converted' : dirty ? 'dirty' : '') : '',
    path,
  ])
  const ran = await inScratch(SCRIPT, { stdin: `${fields.join('\0')}\0`, label: 'read the change' })
  const found = new Map()
  // Each line of a hunk starts with a sign or a space, so no content can pass for a head.
  for (const section of whole('Reading the change', ran).split(/\n(?=diff --git |binary |large |late )|\n$/)) {
    const [, word, name] = section.match(/^(diff|binary|large|late) (?:--git a\/)?(\S+)/) ?? []
    found.set(name, word === 'diff' ? readPatch(section) : { why: WHY[word], binary: word === 'binary' })
  }
  return names.map(name => found.get(name) ?? { hunks: '' })
}
