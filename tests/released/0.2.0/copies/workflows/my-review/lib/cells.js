// What a spreadsheet does to a value: it saves 64.80 as 64.8 or 64,8, and true as TRUE.

/** With a decimal comma as a point. In 1,234 the comma may as well part the thousands, so that stays. */
export const withPoint = text =>
  /^[+-]?\d+,\d+(e[+-]?\d+)?$/i.test(text) && !/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text) ? text.replace(',', '.') : text

/** Each number that `text` can stand for, whichever mark parts its decimals. */
function readings(text) {
  if (!/^[+-]?\d[\d.,'’\s]*(e[+-]?\d+)?$/i.test(text)) return []
  const ungrouped = text.replace(/(?<=\d)['’\s](?=\d{3}(?!\d))/g, '')
  const spellings = [ungrouped.replace(/,(?=\d{3}(?!\d))/g, ''), ungrouped.replace(/\.(?=\d{3}(?!\d))/g, '').replace(',', '.')]
  return spellings.map(Number).filter(Number.isFinite)
}

/** Whether `cell` may be what a spreadsheet made of `printed`. */
export const mayBeRespelled = (cell, printed) =>
  (/^(TRUE|FALSE)$/.test(cell) && cell === printed.toUpperCase()) ||
  readings(cell).some(number => printed !== '' && number === Number(printed))
