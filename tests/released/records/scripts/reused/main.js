// Takes one answer from an earlier run and declines another. Then a streak of failures suspends it.
const reused = await agent('Twin.', { label: 'reused' })
const declined = await agent('Look again.', { label: 'declined', tools: ['Read'] })
const refused = []
while (refused.length < 9) refused.push(await agent('Decline.', { label: 'refused', tools: [] }))
return { reused, declined, refused }
