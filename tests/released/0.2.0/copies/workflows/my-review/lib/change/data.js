// Tells pictures and the like from source that only looks binary. It takes both the name and the first bytes.
const NAMES = new RegExp(
  String.raw`\.(png|jpe?g|gif|webp|avif|heic|ic(o|ns)|bmp|tiff?|psd|pdf|woff2?|ttf|otf|eot|mp[34]|m4a|wav|ogg|flac` +
    String.raw`|webm|mov|avi|mkv|docx|xlsx|pptx|od[tsp]|parquet|npy|db|sqlite3?|mo)$`,
  'i',
)

const startsAs = (...patterns) => new RegExp(`^(${patterns.map(one => one.source).join('|')})`, 's')

const DATA = startsAs(
  /\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|\0\0\x01\0|icns\0|BM.{4}\0{4}|II\*\0|MM\0\*|8BPS\0/,
  /RIFF.{4}(WEBP|WAVE|AVI )|\0.{3}(ftyp|moov|mdat|wide|free)|ID3[\x02-\x04]|\xff[\xe2-\xfb]|OggS\0|fLaC[\0\x80]|\x1aE\xdf\xa3/,
  /wOF[F2](\0|OTTO|true|ttcf)|\0\x01\0\0|OTTO\0|.{3}\0.{30}LP/,
  /%PDF-|PK\x03\x04|PAR1\x15|\x93NUMPY|SQLite format 3\0|\xde\x12\x04\x95|\x95\x04\x12\xde/,
)

// What compilers, editors and packers leave lying about: ELF, Mach-O, Java, Python, WebAssembly, archives and so on.
const LEFT_BY_TOOLS = startsAs(
  /\x7fELF|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|..\r\n[\0-\x03]\0\0\0|\0asm|!<arch>\n/,
  /PK\x03\x04|\x1f\x8b\x08|\xfd7zXZ\0|\x28\xb5\x2f\xfd|SQLite format 3\0|\0\0\0\x01Bud1|b0VIM /,
)

const FIRST_BYTES = 'for name; do echo $(od -An -v -tx1 -N36 < "./$name"); done'

/** Those of the binary files that hold no source. An `untracked` one may also be a tool's product, of any name. */
export async function dataAmong(files) {
  const fitsName = ({ path, executable, untracked }) => NAMES.test(path) && (untracked || !executable)
  const asked = files.filter(file => file.untracked || fitsName(file))
  if (!asked.length) return new Set()
  // A worker has only the pointer of a file in Git LFS.
  const options = { stdin: asked.map(({ path }) => path).join('\0'), label: 'see what binary files are', local: true }
  const ran = await flow.exec(['xargs', '-0', 'sh', '-c', FIRST_BYTES, 'sh'], options).catch(() => null)
  const lines = ran?.stdout.split('\n') ?? []
  const isData = (file, index) => {
    const start = (lines[index] ?? '').replace(/(\w\w) ?/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)))
    return (fitsName(file) && DATA.test(start)) || (file.untracked && LEFT_BY_TOOLS.test(start))
  }
  return new Set(asked.filter(isData).map(({ path }) => path))
}
