// Dates as in American English, in UTC.

import { provided } from './lazy.js'

const MONTHS = 'January February March April May June July August September October November December'.split(' ')
const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ')
// Scripts name these locales to get 2024-03-05, as for a file's name, where slashes would do harm.
const YEAR_FIRST = /^(en-CA|sv)\b/i
const DATE = { year: 'numeric', month: 'numeric', day: 'numeric' }
const TIME = { hour: 'numeric', minute: 'numeric', second: 'numeric' }
const DATE_STYLES = {
  full: { ...DATE, month: 'long', weekday: 'long' },
  long: { ...DATE, month: 'long' },
  medium: { ...DATE, month: 'short' },
  short: { ...DATE, year: '2-digit' },
}
const TIME_STYLES = {
  full: { ...TIME, timeZoneName: 'long' },
  long: { ...TIME, timeZoneName: 'short' },
  medium: TIME,
  short: { ...TIME, second: undefined },
}

const joined = (parts, separator) => parts.filter(Boolean).join(separator)
const digits = (number, style) => style && (style === '2-digit' ? `0${number}`.slice(-2) : String(number))
const named = (name, style) => style && name.slice(0, { short: 3, narrow: 1 }[style])

function dateText(date, fields) {
  const [day, year] = [digits(date.getUTCDate(), fields.day), digits(date.getUTCFullYear(), fields.year)]
  const calendar = ['long', 'short', 'narrow'].includes(fields.month)
    ? joined([joined([named(MONTHS[date.getUTCMonth()], fields.month), day], ' '), year], day ? ', ' : ' ')
    : joined([digits(date.getUTCMonth() + 1, fields.month), day, year], '/')
  return joined([named(WEEKDAYS[date.getUTCDay()], fields.weekday), calendar], ', ')
}

function timeText(date, fields) {
  const hours = date.getUTCHours()
  const twelve = fields.hour12 ?? !['h23', 'h24'].includes(fields.hourCycle)
  const clock = [
    fields.hour && (twelve ? digits(hours % 12 || 12, fields.hour) : digits(hours, '2-digit')),
    fields.minute && digits(date.getUTCMinutes(), '2-digit'),
    fields.second && digits(date.getUTCSeconds(), '2-digit'),
  ]
  const zone = fields.timeZoneName && (fields.timeZoneName === 'long' ? 'Coordinated Universal Time' : 'UTC')
  return joined([joined(clock, ':'), fields.hour && twelve && (hours < 12 ? 'AM' : 'PM'), zone], ' ')
}

/** `parts` is what to show where the options name no fields: 'date', 'time' or 'both'. */
provided.formatDate = (date, parts, locale, options) => {
  if (Number.isNaN(date.getTime())) return 'Invalid Date'
  if (!/^(Etc\/)?(UTC|GMT)$/i.test(options.timeZone ?? 'UTC')) {
    throw new RangeError(`a workflow's clock knows only UTC, not ${options.timeZone}`)
  }
  const fields = { ...options, ...DATE_STYLES[options.dateStyle], ...TIME_STYLES[options.timeStyle] }
  const hasDate = ['weekday', ...Object.keys(DATE)].some((name) => fields[name])
  const hasTime = Object.keys(TIME).some((name) => fields[name])
  const bare = !hasDate && !hasTime
  if (parts === 'date' ? !hasDate : parts !== 'time' && bare) Object.assign(fields, DATE)
  if (parts === 'time' ? !hasTime : parts === 'both' && bare) Object.assign(fields, TIME)
  const inDigits = !fields.weekday && Object.keys(DATE).every((name) => /numeric|2-digit/.test(fields[name]))
  if (inDigits && YEAR_FIRST.test(locale)) {
    const swedish = /^sv/i.test(locale)
    const time = timeText(date, swedish ? { hour12: false, ...fields } : fields)
    return joined([date.toISOString().slice(0, 10), time], swedish ? ' ' : ', ')
  }
  return joined([dateText(date, fields), timeText(date, fields)], fields.month === 'long' ? ' at ' : ', ')
}
